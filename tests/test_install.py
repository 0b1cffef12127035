import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parent.parent / "scripts/install.py"


@pytest.fixture
def install(device, tmp_path):
    """The script in a clone that holds no project, so pip fails without asking an index."""
    script, user = tmp_path / "clone/scripts/install.py", device()
    script.parent.mkdir(parents=True)
    shutil.copy(SCRIPT, script)

    def run(*arguments):
        command = [sys.executable, script, *arguments]
        return subprocess.run(command, env=user.env, capture_output=True, encoding="utf-8")

    return run, user.user_home / ".local/lib"


def test_a_failed_upgrade_keeps_what_was_installed(install):
    run, folder = install
    (folder / "memlane").mkdir(parents=True)
    (folder / "memlane/working").touch()
    done = run()
    assert (done.returncode, "is kept" in done.stderr) == (1, True)
    assert sorted(path.name for path in folder.rglob("*")) == ["memlane", "working"]


def test_an_install_whose_python_is_gone_does_not_stop_an_upgrade(install):
    run, folder = install
    (folder / "memlane/bin").mkdir(parents=True)
    (folder / "memlane/bin/memlane").write_text("#!/removed/python\n")
    (folder / "memlane/bin/memlane").chmod(0o755)
    said = run().stderr
    assert ("see pip's message" in said, "Traceback" in said) == (True, False)


def test_asking_for_help_installs_nothing(install):
    run, folder = install
    assert "Run it again to upgrade" in run("--help").stdout
    assert not folder.exists()
