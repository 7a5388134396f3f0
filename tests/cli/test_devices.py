"""What `arenaplan devices` prints, with and without drivers."""

import json
import os


def backends(cli, **environment):
    done = cli("devices", "--json", env={**os.environ, **environment})
    return {backend["type"]: backend for backend in json.loads(done.stdout)["backends"]}


def names(backend):
    return [device["device"] for device in backend["devices"]]


def test_every_back_end_has_devices_or_a_reason(cli):
    found = backends(cli, POCL_DEVICES="pthread pthread")
    assert names(found["cpu"]) == ["cpu"]
    assert names(found["opencl"])[:2] == ["opencl:0", "opencl:1"]
    assert "cuda" in found
    for backend in found.values():
        assert backend["available"] == bool(backend["devices"]) == (backend["missing"] is None)


def test_a_missing_back_end_is_explained_and_is_no_failure(cli, tmp_path):
    hidden = {"OCL_ICD_VENDORS": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""}
    found = backends(cli, **hidden)
    assert found["opencl"]["missing"] == "no OpenCL platform is installed"
    assert "libcuda" in found["cuda"]["missing"] or "no GPU" in found["cuda"]["missing"]

    lines = cli("devices", env={**os.environ, **hidden}).stdout.splitlines()
    assert lines[0].startswith("cpu       host memory, ")
    assert "opencl    missing: no OpenCL platform is installed" in lines
