from zoodoctor.engine.finding import Alternative
from zoodoctor.engine.hypothesis import Hypothesis, Origin
from zoodoctor.engine.rule import Rule, Stage

_TRY_CPU = "Run on the CPU meanwhile, which also shows that the model is sound."


class DeviceDriverMismatch(Rule):
    """The device is there, but its driver or firmware does not suit this runtime.

    An NPU's driver holds the compiler, so each OpenVINO needs a driver of its own age. A compiled blob or a cache works
    only with the release, the driver and the device that made it.
    """

    id = "device-driver-mismatch"
    stage = Stage.RUNTIME
    hypotheses = (
        Hypothesis(
            (
                "is NOT compatible with the ELF",
                "ZE_RESULT_ERROR_UNSUPPORTED_VERSION",
                "ZE_RESULT_ERROR_UNINITIALIZED",
                "driver may be missing or too old",
                "not supported by the current driver version",
                "Unsupported level zero",
                "Incompatibility between NPU plugin and driver",
                "API version...is not supported by the driver",
                "Driver Graph extension function",
                "Please upgrade the driver",
                "update the driver",
                "ZE_RESULT_ERROR_DEVICE_LOST",
            ),
            "The NPU's driver or firmware does not suit this OpenVINO",
            "Update the NPU driver, or use the OpenVINO that its release notes name; then clear the model cache. "
            f"{_TRY_CPU}",
            Origin.USUAL,
        ),
        Hypothesis(
            (
                "clBuildProgram",
                "CL_BUILD_PROGRAM_FAILURE",
                "Program build failed",
                "CL_INVALID_BINARY",
                "clCreateKernel",
                "Driver version mismatch",
                "Due to a driver bug",
            ),
            "The GPU's driver cannot build or run this OpenVINO's kernels",
            f"Update the graphics driver (on Linux, intel-opencl-icd), and clear the model cache. {_TRY_CPU}",
            Origin.USUAL,
        ),
        Hypothesis(
            (
                "NC_MVCMD_NOT_FOUND",
                "Firmware not found",
                ".mvcmd...not found",
                "Can't get firmware",
                "Failed to boot the device",
            ),
            "The stick's firmware is missing, or is not this runtime's",
            "Take usb-ma2x8x.mvcmd from the same OpenVINO as the MYRIAD plug-in, and put it beside that plug-in or "
            "its driver.",
            Origin.USUAL,
        ),
        Hypothesis(
            (
                "Cannot import compiled blob",
                "blob...was compiled with",
                "Blob version mismatch",
                "Unsupported blob version",
                "incompatible blob version",
                "Invalid blob",
                "BlobReader error",
            ),
            "The compiled blob was made by another release, driver or device",
            "Compile it again from the IR on this machine and driver, or delete the cache folder.",
            Origin.SOLE,
            alternatives=(
                Alternative("ir-too-new-for-runtime", "compare the release that made it with the runtime's"),
            ),
        ),
        Hypothesis(
            ("Blob compiled for {wanted} shaves, but only {free} are available",),
            "The blob was compiled for {wanted} SHAVE cores, and the camera has {free} free",
            "Compile the blob for {free} shaves or fewer.",
            Origin.SOLE,
        ),
        Hypothesis(
            (
                "[GPU] cl..., error code",
                "[CLDNN ERROR]",
                "Abort was called at ... line in file",
                "L0 ze... result: ZE_RESULT_ERROR",
            ),
            "The device's driver failed under OpenVINO: {said}",
            f"Update the driver, and clear the model cache. {_TRY_CPU}",
            Origin.SEVERAL,
            is_general=True,
            alternatives=(
                Alternative("out-of-memory", "try a smaller input: a driver also fails when memory runs out"),
            ),
        ),
    )
