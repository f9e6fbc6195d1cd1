"""Plays the scheduled workflow's own steps, against a stand-in for what GitHub does around them.

As on GitHub, an artifact's name can be taken once in a run, and Pages keeps the first deployment
of a name and refuses a name that is no commit.
"""

import json
import re
import shlex
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import yaml

from tests.support.project import ROOT

JOBS = yaml.safe_load((ROOT / ".github/workflows/grid.yml").read_text())["jobs"]
_FOR_THE_MACHINE = ("pip install", "apt-get")


class GitHub:
    def __init__(self, project):
        self.project, self.folder = project, project.folder.parent / "github"
        self.remote = self.folder / "owner/name"
        subprocess.run(["git", "init", "--quiet", "--bare", self.remote], check=True)
        self.artifacts, self.uploaded, self.deployed = {}, [], {}
        self.site, self.frozen = None, False
        self.run_number = self.attempt = self.machines = 0
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def start_run(self):
        self.artifacts, self.run_number, self.attempt = {}, self.run_number + 1, 1

    def deploy(self, artifact_id, pages_build_version, oidc_token):
        known = ["git", "-C", self.remote, "cat-file", "-e", f"{pages_build_version}^{{commit}}"]
        if oidc_token != "identity" or subprocess.run(known).returncode:
            return None
        if pages_build_version not in self.deployed and not self.frozen:
            self.site = self.deployed[pages_build_version] = self.uploaded[artifact_id]
        return {"page_url": f"{self.url}/pages/"}

    def play(self, name, job=None):
        """One job on a machine of its own."""
        self.machines += 1
        machine = Machine(self, self.folder / f"machine{self.machines}")
        machine.values |= {
            "matrix.job.name": job and job["name"],
            "toJSON(matrix.job)": json.dumps(job),
        }
        machine.steps(JOBS[name]["steps"])
        return machine


class Machine:
    def __init__(self, github, folder):
        self.github, self.folder, self.log, self.failed = github, folder, "", False
        self.values = {
            "github.run_attempt": github.attempt,
            "github.token": "token",
            "inputs.python": "3.11",
            "runner.os": "Linux",
        }
        project = github.project
        shutil.copytree(project.folder, folder, ignore=shutil.ignore_patterns(".matrix"))
        self.env = project.env | {
            "GITHUB_OUTPUT": f"{folder}.output",
            "GITHUB_SERVER_URL": github.folder.as_uri(),
            "GITHUB_REPOSITORY": "owner/name",
            "GITHUB_API_URL": github.url,
            "GITHUB_RUN_NUMBER": str(github.run_number),
            "GITHUB_RUN_ATTEMPT": str(github.attempt),
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"{github.url}/identity",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "token",
            "no_proxy": "127.0.0.1",
            "PAUSE": "0",
        }

    def steps(self, steps):
        for step in steps:
            ran = self._holds(step.get("if")) and not any(
                map(step.get("run", "").count, _FOR_THE_MACHINE)
            )
            well = ran and self._step(step)
            self.failed |= ran and not well
            ending = "success" if well else "failure" if ran else "skipped"
            self.values[f"steps.{step.get('id')}.conclusion"] = ending

    def _holds(self, condition):
        if not condition:
            return not self.failed
        return all(
            (str(self.values.get(name)) == value) == (sign == "==")
            for name, sign, value in re.findall(r"([\w.]+) ([=!]=) '(\w+)'", condition)
        )

    def _filled(self, table):
        return {
            k: re.sub(r"\$\{\{ (.*?) }}", lambda m: str(self.values[m[1]]), str(v))
            for k, v in table.items()
        }

    def _step(self, step):
        given, uses, github = self._filled(step.get("with", {})), step.get("uses", ""), self.github
        outputs = {}
        if uses.startswith("actions/upload-") and (self.folder / given["path"]).exists():
            if given["name"] in github.artifacts:
                return False
            github.artifacts[given["name"]] = self.folder / given["path"]
            outputs["artifact_id"] = len(github.uploaded)
            github.uploaded.append(self.folder / given["path"])
        elif uses.startswith("actions/download-"):
            for name in [n for n in github.artifacts if n.startswith(given["pattern"].rstrip("*"))]:
                shutil.copytree(
                    github.artifacts[name], self.folder / given["path"], dirs_exist_ok=True
                )
        elif "run" in step:
            (output := Path(self.env["GITHUB_OUTPUT"])).write_text("")
            matrix = f'matrix() {{ {shlex.join(github.project.command("matrix"))} "$@"; }}\n'
            done = subprocess.run(
                ["bash", "-ec", matrix + step["run"]],
                cwd=self.folder / step.get("working-directory", ""),
                env=self.env | self._filled(step.get("env", {})),
                capture_output=True,
                text=True,
            )
            self.log += done.stdout + done.stderr
            if done.returncode:
                return False
            outputs = dict(line.split("=", 1) for line in output.read_text().splitlines())
        self.values |= {f"steps.{step.get('id')}.outputs.{k}": v for k, v in outputs.items()}
        return True


def _handler(github):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path == "/identity":
                return self.answer(b'{"value": "identity"}')
            if self.path == "/repos/owner/name/pages":
                return self.answer(json.dumps({"html_url": f"{github.url}/pages/"}).encode())
            file = self.path.removeprefix("/pages/").partition("?")[0]
            return self.answer(github.site and (github.site / file).read_bytes())

        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            made = self.path == "/repos/owner/name/pages/deployments" and github.deploy(**asked)
            self.answer(made and json.dumps(made).encode())

        def answer(self, body):
            self.send_response(200 if body else 404)
            self.end_headers()
            self.wfile.write(body or b"")

        def log_message(self, *arguments):
            pass

    return Handler
