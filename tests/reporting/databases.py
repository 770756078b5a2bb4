"""Three real databases. Each loads an Arrow table, runs a query, and returns its columns."""

import glob
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import psycopg
import pyarrow as pa

_POSTGRES_TYPES = {
    "int8": "smallint",
    "int32": "integer",
    "int64": "bigint",
    "float": "real",
    "double": "double precision",
    "bool": "boolean",
    "string": "text",
}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _columns(cursor):
    rows = cursor.fetchall()
    return {entry[0]: [row[i] for row in rows] for i, entry in enumerate(cursor.description)}


def _rows(table):
    return zip(*(column.to_pylist() for column in table.columns), strict=True)


def on_duckdb(table, query, name="data"):
    with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as database:
        database.execute("SET TimeZone = 'Asia/Tokyo'")  # the session's zone must not matter
        database.register("loaded", table)
        database.execute(f"CREATE TABLE {quoted(name)} AS FROM loaded")
        return _columns(database.execute(query))


def on_sqlite(table, query, name="data"):
    def stored(value):
        return value if isinstance(value, int | float | None) else str(value)

    kinds = ("NUMERIC" if pa.types.is_decimal(field.type) else "" for field in table.schema)
    columns = ", ".join(f"{quoted(c)} {k}" for c, k in zip(table.column_names, kinds, strict=True))
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE {quoted(name)} ({columns})")
        insert = f"INSERT INTO {quoted(name)} VALUES ({', '.join('?' * table.num_columns)})"
        database.executemany(insert, (list(map(stored, row)) for row in _rows(table)))
        return _columns(database.execute(query))


def _postgres_type(database, type_):
    if pa.types.is_list(type_):
        return _postgres_type(database, type_.value_type) + "[]"
    if pa.types.is_struct(type_):
        database.execute(f"CREATE TYPE record_1 AS ({_postgres_columns(database, type_)})")
        return "record_1"
    if pa.types.is_timestamp(type_):
        return "timestamptz" if type_.tz else "timestamp"
    return _POSTGRES_TYPES.get(str(type_), "date" if pa.types.is_date(type_) else "numeric")


def _postgres_columns(database, fields):
    return ", ".join(f"{quoted(f.name)} {_postgres_type(database, f.type)}" for f in fields)


def on_postgres(address, table, query, name="data"):
    with closing(psycopg.connect(address)) as database:  # never committed
        database.execute("SET TimeZone = 'Asia/Tokyo'; SET statement_timeout = '60s'")
        columns = _postgres_columns(database, table.schema)
        database.execute(f"CREATE TABLE {quoted(name)} ({columns})")
        with database.cursor().copy(f"COPY {quoted(name)} FROM STDIN") as copy:
            for row in _rows(table):
                copy.write_row([tuple(v.values()) if isinstance(v, dict) else v for v in row])
        return _columns(database.execute(query))


def initdb():
    return shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default="")


@contextmanager
def serving_postgres():
    """A server of its own, on loopback. It refuses to run as root, so then it runs as nobody."""
    programs, user = Path(initdb()).resolve().parent, "nobody" if os.geteuid() == 0 else None
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:  # nobody can't enter pytest's own folders
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "dlr", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -k '' -F"
        run("pg_ctl", "-o", options, "-l", f"{folder}/log", "-w", "start")
        try:
            yield f"host=127.0.0.1 port={port} user=dlr dbname=postgres"
        finally:
            run("pg_ctl", "-m", "immediate", "-w", "stop")
