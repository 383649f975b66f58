import pytest
from lsp_client import Editor
from support import LANG, PATIENCE, environment


@pytest.fixture
def start(tmp_path):
    """Starts `lang lsp` in the test's folder. It must end cleanly, and have had nothing to complain of."""
    editors = []

    def start(*arguments, may_complain=False, **options):
        editors.append((Editor([LANG, "lsp"], tmp_path, environment(), PATIENCE), may_complain))
        return editors[-1][0].initialize(*arguments, **options)

    yield start
    for editor, may_complain in editors:
        ending = editor.close()
        assert may_complain or ending == (0, "")
