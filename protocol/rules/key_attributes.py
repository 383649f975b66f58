"""For well-known classes whose first attributes are machinery: the attributes that tell what an object is.

The live debugger finds such a class among an object's bases. A trace names it as the object's `known_as`.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

_KEY_ATTRIBUTES = {
    "queue.Queue": "queue maxsize unfinished_tasks",
    "threading.Event": "_flag",
    "threading.Semaphore": "_value",
    "threading.Condition": "_lock _waiters",
    "concurrent.futures._base.Future": "_state _result _exception",
    "asyncio.queues.Queue": "_queue _maxsize _unfinished_tasks _getters _putters",
    "asyncio.base_events.BaseEventLoop": "_closed _ready _scheduled",
    "subprocess.Popen": "pid returncode args",
    "multiprocessing.process.BaseProcess": "_name _target _args",
    "weakref.WeakValueDictionary": "data",
    "weakref.WeakKeyDictionary": "data",
    "_weakrefset.WeakSet": "data",
    # The environment has secrets, and is too long to tell anything.
    "os._Environ": "",
    "unittest.mock.NonCallableMock": "_mock_name _mock_call_count _mock_call_args",
    "logging.LogRecord": "levelname name msg args",
    "trio.lowlevel.Task": "name",
    "trio.Nursery": "_children",
    "django.http.request.HttpRequest": "method path GET",
    "django.http.response.HttpResponseBase": "status_code _container",
    "django.db.models.query.QuerySet": "model _result_cache",
    "django.db.models.fields.Field": "name model",
    "django.utils.functional.LazyObject": "_wrapped",
    "sqlalchemy.engine.base.Engine": "url",
    "sqlalchemy.engine.base.Connection": "engine _transaction",
    "sqlalchemy.engine.row.Row": "_data",
    "sqlalchemy.orm.session.Session": "_new _deleted bind",
    "sqlalchemy.orm.state.InstanceState": "class_ key expired modified",
    "sqlalchemy.orm.attributes.QueryableAttribute": "key class_",
    "sqlalchemy.sql.schema.Table": "name schema",
    "sqlalchemy.sql.elements.ColumnClause": "name table",
    "sqlalchemy.sql.elements.BindParameter": "value",
    "sqlalchemy.sql.elements.BinaryExpression": "left operator right",
    "sqlalchemy.sql.selectable.Select": "_raw_columns _where_criteria",
    "jinja2.environment.Environment": "loader autoescape",
    "jinja2.environment.Template": "name filename",
    "click.core.Context": "info_name params",
    "click.core.Command": "name",
    "click.core.Parameter": "name opts type",
}
_TEST_CASE = "unittest.case.TestCase"
# PySide stores one of these on an object for each signal that Qt gives it.
_SIGNAL = "SignalInstance"
# What SQLAlchemy keeps in the program's own objects.
ROW_STATE = "_sa_instance_state"


def well_known_base(bases: Iterable[str]) -> str | None:
    """The first of these full class names that has a rule here."""
    return next((name for name in bases if name in _KEY_ATTRIBUTES or name == _TEST_CASE), None)


def key_names(base: str | None) -> list[str]:
    """The attributes that are listed for a well-known class."""
    return _KEY_ATTRIBUTES.get(base or "", "").split()


def key_attributes(
    base: str | None, attributes: dict[str, Any], is_related: Callable[[Any], bool], type_name: Callable[[Any], str]
) -> dict[str, Any]:
    """The attributes that an object's short text shows. `inspect` lists them all.

    `is_related` says whether a value is a list, or an object with a `ROW_STATE`.
    """
    if base == _TEST_CASE:
        return {name: item for name, item in attributes.items() if not name.startswith("_")}
    if base in _KEY_ATTRIBUTES:
        return {name: attributes[name] for name in key_names(base) if name in attributes}
    if ROW_STATE not in attributes:
        return {name: item for name, item in attributes.items() if type_name(item) != _SIGNAL}
    # A row's columns come before its relationships, which lead back to it.
    mapped = [pair for pair in attributes.items() if pair[0] != ROW_STATE]
    return dict(sorted(mapped, key=lambda pair: is_related(pair[1])))
