import pytest
from hypothesis import settings

from NoduleClassifierLib.imaging.phantom import make_phantom
from support import DATA, require, unpack_patient

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def phantom():
    return make_phantom()


@pytest.fixture(scope="session")
def data():
    require(DATA.is_dir(), f"The LIDC data is not in {DATA}; NODULE_CLASSIFIER_DATA names another folder.")
    return DATA


@pytest.fixture(scope="session")
def patient_folder(data, tmp_path_factory):
    """Patient 0003 as the archive delivers it."""
    return unpack_patient(data, tmp_path_factory.mktemp("patient"))
