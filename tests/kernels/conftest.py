import tempfile

import pytest
import torch


@pytest.fixture
def seeded_with_its_own_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    torch.manual_seed(0)
