import shutil

import pytest

from village.core.errors import BadSettings
from village.core.files import bundled
from village.runner.wording import Wording


@pytest.mark.parametrize("broken", ["{% if %}", "{{ resident | qoute }}"])
def test_a_broken_template_is_refused_before_it_is_ever_said(tmp_path, broken):
    config = shutil.copytree(bundled("config"), tmp_path / "config")
    (config / "prompts/guide.md").write_text(broken)
    with pytest.raises(BadSettings, match="A template is broken"):
        Wording(config).check()
