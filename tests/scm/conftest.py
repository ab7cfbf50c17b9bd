import pytest


@pytest.fixture(scope="session", autouse=True)
def private_data_folders(tmp_path_factory):
    """The tests leave the user's frame cache and data sets alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCM_CACHE", str(tmp_path_factory.mktemp("frames")))
        patch.setenv("SCM_DATA", str(tmp_path_factory.mktemp("datasets")))
        yield
