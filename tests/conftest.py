import pytest

from kinlearn.datasets import make_kin_faces


@pytest.fixture(scope="session")
def faces():
    data = make_kin_faces(80, random_state=0)
    data.X.faces.flags.writeable = False
    return data


@pytest.fixture(scope="session")
def pretrained():
    """Skip where the weights can be neither found nor downloaded."""
    pytest.importorskip("skorch")
    from kinlearn._networks.pretrained import ARCHITECTURES, weights_file

    try:
        for name in ARCHITECTURES:
            weights_file(name, "pretrained")
    except OSError as error:
        pytest.skip(str(error))
