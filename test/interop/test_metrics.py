"""Samples under the official client's strict models, and in Harness UI."""

import asyncio
import os

import pytest

from envd import TIMEOUT
from harness import wait_for

# Harness UI asks its devices once a minute, and has no setting for that.
UI_POLL_SECONDS = 60
MEMORY_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


@pytest.mark.parametrize("config", [{"monitoring": {"sample_interval_ms": 1000, "filesystems": {"root": "/"}}}])
async def test_the_client_reads_a_sample(device, session):
    def settled(sample) -> bool:
        return sample and sample.daemon.sessions == 1 and sample.system.cpu_busy_percent is not None

    async with asyncio.timeout(TIMEOUT):
        while not settled(sample := (await device.metrics()).sample):
            await asyncio.sleep(0.05)
    root = os.statvfs("/")
    assert sample.filesystems["root"].metrics.total_bytes == root.f_blocks * root.f_frsize
    assert sample.system.memory_total_bytes == MEMORY_BYTES
    assert sample.network.interfaces


def test_harness_ui_shows_a_paired_device(ui, binary, laptop):
    def shown() -> dict | None:
        detail = ui.get(f"/api/environment-monitoring/{laptop.id}")
        return detail if detail["environment"]["status"] == "ready" else None

    laptop.pair(binary)
    detail = wait_for(shown, "Harness UI to collect", UI_POLL_SECONDS + TIMEOUT)
    sample = detail["environment"]["sample"]
    assert sample["system"]["memory_total_bytes"] == MEMORY_BYTES
    assert detail["history"][-1]["memory_used_bytes"]["peak"] > 0
