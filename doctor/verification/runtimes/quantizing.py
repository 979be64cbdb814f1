"""Quantises an IR to INT8 with NNCF."""

from __future__ import annotations

from dataclasses import dataclass

from zoodoctor.cures.core.libraries import ov
from zoodoctor.workers.arrays import load_arrays


@dataclass(frozen=True)
class Quantize:
    xml: str
    feeds: tuple[str, ...]
    """Files of the calibration samples. They are read one at a time."""
    count: int
    kept_float: tuple[str, ...]
    target: str
    keeps_extremes: bool = False
    """By default NNCF takes the mean of the samples' ranges, which clips much of a small tensor."""

    def run(self) -> None:
        import nncf
        from nncf.quantization.range_estimator import RangeEstimatorParametersSet

        files = self.feeds

        class Samples:
            def __iter__(self) -> object:
                return (
                    {int(key): value for key, value in feed.items()} for file in files for feed in load_arrays(file)
                )

        scope = nncf.IgnoredScope(names=list(self.kept_float), validate=False)
        model = ov.Core().read_model(self.xml)
        extremes = nncf.AdvancedQuantizationParameters(
            activations_range_estimator_params=RangeEstimatorParametersSet.MINMAX
        )
        options = {"advanced_parameters": extremes} if self.keeps_extremes else {}
        quantized = nncf.quantize(
            model, nncf.Dataset(Samples()), subset_size=self.count, ignored_scope=scope, **options
        )
        ov.save_model(quantized, self.target, compress_to_fp16=False)
