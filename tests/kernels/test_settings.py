import math

import pytest

from slimlite.kernels import settings

V1 = "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_"


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        (None, {}, math.inf),
        ("0::/", {"sys/fs/cgroup/cpu.max": "max 100000"}, math.inf),
        ("0::/", {"sys/fs/cgroup/cpu.max": "150000 100000"}, 1.5),
        ("0::/a/b", {"sys/fs/cgroup/a/b/cpu.max": "8 2", "sys/fs/cgroup/a/cpu.max": "6 2"}, 3),
        ("5:memory:/a\n4:cpu,cpuacct:/docker/a", {V1 + "quota_us": "4", V1 + "period_us": "2"}, 2),
        ("4:cpu,cpuacct:/", {V1 + "quota_us": "-1", V1 + "period_us": "100000"}, math.inf),
    ],
)
def test_the_quota_is_the_tightest_of_the_control_groups(tmp_path, groups, files, cores):
    for name, text in (files | {"proc/self/cgroup": groups} if groups else {}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert settings._cpu_quota(tmp_path) == cores


@pytest.mark.parametrize(("quota", "threads"), [(0.25, 1), (2.5, 3), (math.inf, 8)])
def test_the_default_thread_count_keeps_to_the_quota(monkeypatch, quota, threads):
    monkeypatch.delenv("SLIMLITE_THREADS", raising=False)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(settings, "_cpu_quota", lambda _: quota)
    assert settings.thread_count() == threads
