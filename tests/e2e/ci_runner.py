"""Runs the CI examples' own commands: each job in a fresh checkout, with artifacts between."""

import json
import os
import shutil
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path

import yaml

EXAMPLES = Path(__file__).parents[2] / "docs" / "ci"


class Pipeline:
    def __init__(self, project, folder):
        self._project = project
        self._folder = folder
        self._artifacts = {}
        self.statuses = {}  # by job, such as "test 8gen3"
        self.workspace = None  # of the last job

    def _begin(self, job):
        self.statuses[job] = 0
        self.workspace = shutil.copytree(self._project.root, self._folder / job)

    def _run(self, job, script, variables):
        if "pip install" in script:  # it is installed here already
            return
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PYTEST_", "NPU_"))}
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        env = inherited | self._project.env | variables | {"PATH": path}
        status = subprocess.call(["bash", "-ec", script], cwd=self.workspace, env=env, timeout=300)
        self.statuses[job] = self.statuses[job] or status

    def github(self, commit):
        outputs = self._folder / "outputs"
        variables = {
            "GITHUB_SHA": commit,
            "GITHUB_OUTPUT": str(outputs),
            "GITHUB_STEP_SUMMARY": str(self._folder / "summary.md"),
        }
        for name, job in yaml.safe_load((EXAMPLES / "github.yml").read_bytes())["jobs"].items():
            rows = [{"soc": ""}]
            if "strategy" in job:
                rows = json.loads(outputs.read_text("utf-8").removeprefix("matrix="))["include"]
            for row in rows:
                filled = json.loads(json.dumps(job).replace("${{ matrix.soc }}", row["soc"]))
                self._begin(title := f"{name} {row['soc']}".strip())
                for step in filled["steps"]:
                    self._github_step(title, step, variables | filled.get("env", {}))

    def _github_step(self, job, step, variables):
        action, given = step.get("uses", ""), step.get("with", {})
        if "run" in step:
            self._run(job, step["run"], variables)
        elif "upload-artifact" in action:
            self._artifacts[given["name"]] = self.workspace / given["path"]
        elif "download-artifact" in action:
            for name, source in self._artifacts.items():
                if fnmatch(name, given.get("name") or given["pattern"]):
                    below = name if "pattern" in given else ""
                    # GitHub's artifacts lose their file modes.
                    target = self.workspace / given["path"] / below
                    shutil.copytree(source, target, copy_function=shutil.copyfile)

    def gitlab(self, commit):
        pipeline = yaml.safe_load((EXAMPLES / "gitlab.yml").read_bytes())
        for stage in pipeline["stages"]:
            earlier = dict(self._artifacts)
            for name, job in pipeline.items():
                if "script" in job and job["stage"] == stage:
                    for soc in job["parallel"]["matrix"][0]["SOC"] if "parallel" in job else [""]:
                        self._gitlab_job(name, job, earlier, {"CI_COMMIT_SHA": commit, "SOC": soc})

    def _gitlab_job(self, name, job, earlier, variables):
        self._begin(title := f"{name} {variables['SOC']}".strip())
        for (maker, source), path in earlier.items():
            if maker in job.get("dependencies", [maker]):
                shutil.copytree(source, self.workspace / path, dirs_exist_ok=True)
        for script in job["script"]:
            self._run(title, script, variables)
        for path in job.get("artifacts", {}).get("paths", ()):
            self._artifacts[name, self.workspace / path] = path
