"""How often a click on clear lung or soft tissue is refused: python misses.py CT_WITHOUT_NODULES"""

import sys

import numpy as np
from scipy import ndimage

from NoduleClassifierLib import InputError, Point, Status, classify, read_ct

CLICKS, NEIGHBOURHOOD, BORDER = 50, 7, 12


def is_refused(ct, index):
    try:
        return classify(ct, Point(tuple(ct.grid.to_lps(index)))).findings[0].status is not Status.OK
    except InputError:
        return True


if __name__ == "__main__":
    ct = read_ct(sys.argv[1])
    inner = ct.crop((slice(BORDER, -BORDER),) * 3).voxels
    kinds = {
        "clear lung": ndimage.maximum_filter(inner, NEIGHBOURHOOD) < -600,
        "soft tissue": ndimage.minimum_filter(inner, NEIGHBOURHOOD) > -300,
    }
    for name, places in kinds.items():
        clicks = np.random.default_rng(0).choice(np.argwhere(places), CLICKS) + BORDER
        print(f"{name}: {sum(is_refused(ct, index) for index in clicks)} of {CLICKS} refused")
