"""Real nodes that run with instruments/sitecustomize.py."""

import json
from pathlib import Path


def watched(make_device, name):
    device = make_device(name, PYTHONPATH=str(Path(__file__).with_name("instruments")))
    set_clock_ahead(device, 0)
    return device


def set_clock_ahead(device, seconds):
    draft = device.user_home / "clock.new"
    draft.write_text(str(seconds))
    draft.replace(device.user_home / "clock")


def observed(device):
    lines = (device.user_home / "observed.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]
