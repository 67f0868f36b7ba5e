"""The desk's SQLite client. `data.sql` has the tables and the sample data."""

import re
import sqlite3
import threading
from pathlib import Path
from typing import Any

Row = dict[str, Any]


class Database:
    """Opens a file, or by default a copy in memory. An empty one gets the sample data."""

    def __init__(self, path: str | Path = ":memory:") -> None:
        # Parallel nodes share this client from different threads.
        self._lock = threading.Lock()
        self._connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self._connection.row_factory = sqlite3.Row
        if not self.query("SELECT 1 FROM sqlite_master"):
            self._connection.executescript(Path(__file__).with_name("data.sql").read_text("utf-8"))

    def close(self) -> None:
        self._connection.close()

    def query(self, sql: str, *values: Any) -> list[Row]:
        with self._lock:
            return [dict(row) for row in self._connection.execute(sql, values)]

    def customers(self) -> list[str]:
        return [row["id"] for row in self.query("SELECT id FROM customers ORDER BY id")]

    def account(self, customer_id: str) -> Row:
        sql = "SELECT * FROM customers JOIN plans USING (plan) WHERE id = ?"
        if not (accounts := self.query(sql, customer_id)):
            raise LookupError(f"There is no customer {customer_id!r}.")
        return accounts[0]

    def invoices(self, customer_id: str) -> list[Row]:
        sql = "SELECT id, amount, status FROM invoices WHERE customer_id = ? ORDER BY id"
        return self.query(sql, customer_id)

    def refund(self, invoice_id: str) -> bool:
        """Whether it was refunded now. Asking twice pays once."""
        sql = "UPDATE invoices SET status = 'refunded' WHERE id = ? AND status = 'paid' RETURNING 1"
        return bool(self.query(sql, invoice_id))

    def open_ticket(self, customer_id: str, question: str) -> int:
        sql = "INSERT INTO tickets (customer_id, question) VALUES (?, ?) RETURNING id"
        # A question may hold anything, and SQLite takes only valid Unicode.
        return self.query(sql, customer_id, question.encode(errors="replace").decode())[0]["id"]

    def topic_of(self, question: str) -> Row | None:
        """The first topic with a strong word in the question, else the first with a weak one."""
        words = list(dict.fromkeys(re.findall(r"\w+", question.lower())))[:200]
        # Quoted, so that a word such as NOT or NEAR is no operator.
        search = " OR ".join(f'"{word}"' for word in words) or '""'
        sql = "SELECT name, route, is_fault FROM topics WHERE topics MATCH ? ORDER BY rowid"
        topics = self.query(sql, f"strong_words: ({search})") or self.query(sql, search)
        return topics[0] if topics else None

    def phrase(self, name: str, language: str) -> str:
        """Takes "es", "es-MX" or "Spanish". A language that the desk lacks gets English."""
        sql = """SELECT text FROM phrases JOIN languages USING (code) WHERE name = ?
                 ORDER BY ? IN (code, english, native) DESC, code = 'en' DESC LIMIT 1"""
        return self.query(sql, name, re.split("[-_]", language.strip().lower())[0])[0]["text"]
