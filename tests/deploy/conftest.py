import pytest
import yaml


@pytest.fixture(scope="session")
def deploy(pytestconfig):
    return pytestconfig.rootpath / "deploy"


@pytest.fixture(scope="session")
def compose(deploy):
    """The Compose file's services."""
    return yaml.safe_load((deploy / "compose.yaml").read_text())["services"]
