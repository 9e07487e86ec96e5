"""Our semantic targets pass the suite that any plugin's do."""

import pytest

import starloom
from starloom.testing import SemanticTargetSuite

pytestmark = pytest.mark.extended


class TestTargets(SemanticTargetSuite):
    @pytest.fixture(params=starloom.offered("semantic target"))
    def options(self, request):
        return {"type": request.param}
