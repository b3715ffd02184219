"""Runs docs/recipes.md, and checks that each recipe finds what its rows were made with."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from bench import database

PAGE = (Path(__file__).parents[2] / "docs/recipes.md").read_text()


def code(title: str) -> str:
    found = re.search(rf"^## {title}.*?^```\w+\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)
    assert found
    return found[1]


def lines(title: str, table: str) -> list[list[str]]:
    """Those that have several columns."""
    output = database.run(f"DROP TABLE IF EXISTS {table} CASCADE; SELECT setseed(0); {code(title)}")
    return [line.split("|") for line in output.splitlines() if "|" in line]


def test_churn() -> None:
    risks = [float(risk) for _, risk in lines("Churn", "snapshots")]
    assert risks == pytest.approx([0.5] * 5, abs=0.15)


def test_fraud_and_python() -> None:
    [(review, chance)] = lines("Fraud", "payments")
    assert review == "true"
    assert float(chance) == pytest.approx(0.3, abs=0.12)

    pytest.importorskip("psycopg")
    printed = subprocess.check_output([sys.executable, "-c", code("From Python")], text=True)
    assert 'trained objective "binary"' in printed
    assert float(printed.split()[-1]) == pytest.approx(0.3, abs=0.12)


def test_pricing() -> None:
    premiums = {int(years): float(premium) for years, premium in lines("Pricing", "policies")}
    assert list(premiums.values()) == sorted(premiums.values(), reverse=True)
    assert premiums == pytest.approx({n: 500 / (1 + n / 5) for n in range(30)}, rel=0.4)


def test_segments() -> None:
    rows = lines("A model for", "leads")
    assert [region for region, own, _ in rows if own == "f"] == ["islands", "new", ""]
    assert [float(chance) for *_, chance in rows[:3]] == pytest.approx([0.9, 0.1, 0], abs=0.1)
    assert all(0 < float(chance) < 1 for *_, chance in rows[3:])
