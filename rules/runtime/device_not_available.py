from zoodoctor.engine.finding import Alternative
from zoodoctor.engine.hypothesis import Hypothesis, Origin
from zoodoctor.engine.rule import Rule, Stage
from zoodoctor.kit import probe_tests

_LIST = "ov.Core().available_devices lists what can be used; CPU always can."


class DeviceNotAvailable(Rule):
    """The device, its plug-in or OpenCL is absent.

    The model is not at fault, and runs on the CPU. A GPU needs Intel's OpenCL runtime, an NPU its driver, and a
    container the device's node. The Neural Compute Stick (MYRIAD) is supported up to 2022.3, and not by pip's builds.
    """

    id = "device-not-available"
    stage = Stage.RUNTIME
    hypotheses = (
        Hypothesis(
            (
                'Device with "{device}" name is not registered',
                "Cannot find plugin for device: {device}",
                "Cannot find plugin to use",
                "Device {device} is not available",
                "No available devices",
            ),
            "This OpenVINO has no device named {device}",
            "Names are in capitals, as in CPU, GPU or NPU. MYRIAD and HDDL need an installer's OpenVINO up to "
            f"2022.3. {_LIST}",
            Origin.SOLE,
            tests=(probe_tests.LACKS_DEVICE,),
        ),
        Hypothesis(
            (
                "libOpenCL.so...cannot open shared object",
                "Failed to create plugin...for device GPU",
                "clGetPlatformIDs",
                "No supported OCL devices found",
                "Context was not initialized for...device",
                "No GPU device was found",
                "no supported devices found",
                "Can't get...context",
                "Cannot load library...gpu_plugin",
                "Cannot load library...clDNNPlugin",
                "CL_PLATFORM_NOT_FOUND",
                "CL_DEVICE_NOT_FOUND",
                "Invalid device ID",
            ),
            "The GPU plug-in finds no OpenCL, or no Intel GPU",
            "Install Intel's OpenCL runtime (intel-opencl-icd; on Windows the graphics driver), join the render "
            "group, and "
            f"pass /dev/dri into a container. NVIDIA's and AMD's cards are not supported. {_LIST}",
            Origin.SOLE,
            tests=(probe_tests.LACKS_DEVICE,),
            unless=("tensorflow/stream_executor",),
        ),
        Hypothesis(
            (
                "Can not init Myriad device",
                "Can not init USB device",
                "NC_DEVICE_NOT_FOUND",
                "Failed to find booted device after boot",
                "Can not find any device",
                "X_LINK_DEVICE_NOT_FOUND",
                "No Myriad devices",
                "HDDL_CONNECT_SERVICE_FAILED",
                "Connect to service failed",
                "Device not found in the system",
                "Failed to find a device",
            ),
            "The Neural Compute Stick or VPU is not found",
            "Install the udev rules (install_NCS_udev_rules.sh), join the users group, and plug it in again. A "
            "container "
            "needs /dev/bus/usb, and a virtual machine both of its USB ids. Only one process can hold the stick.",
            Origin.USUAL,
            tests=(probe_tests.LACKS_DEVICE,),
        ),
        Hypothesis(
            (
                "Could not find an NPU device",
                "Failed to create plugin compiler",
                "No available backend",
                "Cannot find backend",
                "libze_loader.so...cannot open shared",
                "Failed to create plugin...for device NPU",
                "Cannot load library...npu_plugin",
            ),
            "No NPU, or no driver for it, is found",
            "Install Intel's NPU driver and Level Zero, join the render group, and pass /dev/accel into a "
            f"container. {_LIST}",
            Origin.USUAL,
            tests=(probe_tests.LACKS_DEVICE,),
        ),
        Hypothesis(
            ("Failed to create plugin {library} for device {device}",),
            "The plug-in for {name} cannot be started",
            f"Install the device's driver, and run setupvars for an archive install. {_LIST}",
            Origin.USUAL,
            tests=(probe_tests.LACKS_DEVICE,),
            values=lambda seen: {"name": seen.word("device")},
        ),
        Hypothesis(
            (
                "NC_ERROR",
                "X_LINK_",
                "HDDL_NOT_INITIALIZED",
                "MYRIAD device is not opened",
                "NC_MYRIAD_ERROR",
                "NC_TIMEOUT",
                "Fatal error on MSS CPU",
                "Failed to load delegate from",
            ),
            "The link to the stick or camera failed: {said}",
            "Install its udev rules, and use a short USB 3 cable on a powered port. "
            "If it always stops at the same place, the model crashes the device.",
            Origin.SEVERAL,
            is_general=True,
            alternatives=(
                Alternative("device-unsupported-layer", "run a small model on it: if that works, it is this model"),
            ),
        ),
    )
