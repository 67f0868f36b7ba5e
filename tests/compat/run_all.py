"""Run programs one after another, and write what each printed to a JSON file.

One process serves them all, since importing the libraries takes longer than any of them does.
"""

import io
import json
import runpy
import sys
import traceback
import warnings
from contextlib import redirect_stdout
from pathlib import Path

warnings.simplefilter("ignore")
report, *programs = map(Path, sys.argv[1:])
results = {}
for program in programs:
    failure = None
    with redirect_stdout(io.StringIO()) as printed:
        try:
            runpy.run_path(str(program), run_name="__main__")
        except Exception:
            failure = traceback.format_exc()
    results[program.stem] = {"printed": printed.getvalue(), "failure": failure}
engine = sys.modules["langgraph.graph"].StateGraph.__module__.partition(".")[0]
report.write_text(json.dumps({"engine": engine, "results": results}))
