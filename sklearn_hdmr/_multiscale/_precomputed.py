"""Read the layers back from the blocks of columns that a selector's `transform` made."""

import numpy as np

from .._arrays import Floats, Mask
from .._inputs import Rows
from ._spectra import SCALES_A_PERIOD, average_repeats, fourier_spectrum

# A lone block is in units of σ = 1/(6f), so 6f for its strongest frequency must lie in this range.
_SLOWEST, _FASTEST = 0.7, 4


def read_layers(rows: Rows) -> tuple[int, Floats, Mask]:
    """Return the width of the blocks, their scales relative to the first, and which are tones."""
    width, scales = _split_blocks(rows.X)
    if len(scales) == 1 and not _could_be_one_block(rows):
        raise ValueError(
            'scales="precomputed" needs the output of a scale selector, and X is not that. Put a '
            'selector before the model in a Pipeline, or use scales="fft".'
        )
    return width, np.abs(scales), scales < 0


def _could_be_one_block(rows: Rows) -> bool:
    # A selector gives one layer if nothing varies, or by the published rule for a single tone.
    Y = rows.y.reshape(len(rows.y), -1)
    varying = rows.X.T[np.ptp(rows.X, axis=0) > 0]
    channels = Y.T[np.nanmax(Y, axis=0) > np.nanmin(Y, axis=0)]
    if not (len(varying) and len(channels)):
        return True
    if len(varying) > 1:
        return False
    order = np.argsort(varying[0], kind="stable")
    order = order[~np.isnan(channels[0, order])]
    signal = average_repeats(varying[0, order], channels[0, order], np.ones(len(order)))
    frequencies, amplitudes, _ = fourier_spectrum(signal)
    return bool(_SLOWEST < SCALES_A_PERIOD * frequencies[amplitudes.argmax()] < _FASTEST)


def _split_blocks(X: Floats) -> tuple[int, Floats]:
    """Return the width of the blocks that a selector's `transform` made, and their scales.

    Each block is a multiple of the first, whose scale counts as 1. That of a tone is negative.
    """
    for width in (w for w in range(1, X.shape[1]) if X.shape[1] % w == 0):
        blocks = X.reshape(len(X), -1, width).swapaxes(0, 1)
        sizes = blocks.reshape(len(blocks), -1)[:, np.abs(blocks[0]).argmax()]
        if sizes.all() and all(
            np.allclose(block / size, blocks[0] / sizes[0], rtol=0, atol=1e-6)
            for block, size in zip(blocks, sizes, strict=True)
        ):
            growing = np.abs(sizes[sizes * sizes[0] > 0])
            if (np.diff(growing) <= 1e-6 * growing[1:]).any():
                raise ValueError(
                    'scales="precomputed" needs the output of a scale selector, whose blocks grow '
                    "from each layer to the next. Remove any scaler between the two."
                )
            return width, sizes[0] / sizes
    return X.shape[1], np.ones(1)
