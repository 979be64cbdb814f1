"""Spectrograms and mel-frequency cepstral coefficients, as in speech-command models."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from zoodoctor.cures.core.libraries import Tensor, np, tf
from zoodoctor.cures.core.lowering import Example, Lowering, Operation


@dataclass(frozen=True)
class LowerAudioFeatures(Lowering):
    operations: tuple[str, ...] = ("AudioSpectrogram", "Mfcc")

    def lower(self, operation: Operation) -> Tensor:
        return _compute_cepstrum(operation) if operation.type == "Mfcc" else _compute_spectrogram(operation)

    @staticmethod
    def make_examples(random: np.random.Generator) -> Iterator[Example]:
        window, stride, bands = (int(random.integers(*limits)) for limits in ((100, 300), (40, 200), (15, 30)))
        spectrogram = partial(tf.raw_ops.AudioSpectrogram, window_size=window, stride=stride)
        yield Example(lambda x: spectrogram(input=x), [(900, 2)])
        mfcc = partial(tf.raw_ops.Mfcc, sample_rate=16000, filterbank_channel_count=bands, dct_coefficient_count=10)
        yield Example(lambda x: mfcc(spectrogram=spectrogram(input=x, magnitude_squared=True)), [(800, 1)])


def _compute_spectrogram(operation: Operation) -> Tensor:
    samples = operation.inputs[0]
    window = operation.get("window_size")
    stride = operation.get("stride")
    length, steps = 1 << (window - 1).bit_length(), np.arange(window, dtype="int32")
    starts = tf.range(0, tf.maximum((samples.shape[0] or tf.shape(samples)[0]) - window + 1, 0), stride)
    frames = tf.gather(tf.transpose(samples), starts[:, None] + steps, axis=1)
    hann = 0.5 - 0.5 * np.cos(2 * np.pi * steps / window)
    waves = hann[:, None] * np.exp(-2j * np.pi * np.outer(steps, np.arange(length // 2 + 1)) / length)
    power = sum(tf.square(frames @ part.astype("float32")) for part in (waves.real, waves.imag))
    return power if operation.get("magnitude_squared") else tf.sqrt(power)


def _compute_cepstrum(operation: Operation) -> Tensor:
    power, rate = operation.inputs[0], float(operation.require_constant(1))
    bins = operation.require_size(power, -1)
    bands = operation.get("filterbank_channel_count")
    lowest = operation.get("lower_frequency_limit")
    highest = operation.get("upper_frequency_limit")
    hertz, indices = rate / 2 / (bins - 1), np.arange(bins)
    mels = np.log1p(indices * hertz / 700)
    centres, spacing = np.linspace(np.log1p(lowest / 700), np.log1p(highest / 700), bands + 2, retstep=True)
    filters = np.maximum(0, 1 - np.abs(mels[:, None] - centres[1:-1]) / spacing)
    filters[(indices < int(1.5 + lowest / hertz)) | (indices > int(highest / hertz))] = 0
    angles = np.pi / bands * np.outer(np.arange(bands) + 0.5, np.arange(operation.get("dct_coefficient_count")))
    energies = tf.maximum(tf.sqrt(power) @ filters.astype("float32"), 1e-12)
    return tf.math.log(energies) @ (np.sqrt(2 / bands) * np.cos(angles)).astype("float32")
