"""Tests that need what `make test` does not install run only when they are asked for."""

import os

import pytest


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "real_tables: needs a folder of tables in BONSAI_DATA")
    config.addinivalue_line("markers", "recent_xgboost: needs XGBoost 3.4, and so Python 3.12")
    if not config.option.markexpr:
        config.option.markexpr = "not recent_xgboost"
        if not os.environ.get("BONSAI_DATA"):
            config.option.markexpr += " and not real_tables"
