"""The manual's example for the official client. test/manual runs its other examples."""

import os
import re
import subprocess
import sys
from pathlib import Path

from envd import ROOT, TIMEOUT, environ


def test_the_examples_print_what_the_manual_shows(binary, tmp_path):
    manual = "".join(page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])
    for name, program in re.findall(r"^```python file=(\S+)\n(.*?)^```", manual, re.S | re.M):
        (tmp_path / name).write_text(program)
    examples = re.findall(r"^```console skip=interop\n\$ (.*?)\n(.*?)^```", manual, re.S | re.M)
    assert 0 < len(examples) == len(re.findall(r"^```.*skip=interop", manual, re.M))

    path = os.pathsep.join([str(binary.parent), str(Path(sys.executable).parent), os.environ["PATH"]])
    env = environ() | {"HOME": str(tmp_path), "PATH": path}
    for command, shown in examples:
        result = subprocess.run(
            ["bash", "-c", command], cwd=tmp_path, env=env, capture_output=True, text=True, timeout=TIMEOUT
        )
        assert (result.stdout, result.stderr, result.returncode) == (shown, "", 0)
