"""For well-known classes whose first attributes are machinery: the ones that tell what an object is."""

from __future__ import annotations

from .attributes import MISSING, class_mro, full_class_name, instance_dict, is_a, stored_attribute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_TELLING = {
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
# What SQLAlchemy keeps in the program's own objects.
_BOOKKEEPING = "_sa_instance_state"


def telling_attributes(value: object, attributes: dict[str, Any]) -> dict[str, Any]:
    """What a short text shows of the object's `attributes`. `inspect` lists them all."""
    for base in class_mro(type(value)):
        base_name = full_class_name(base)
        if base_name == "unittest.case.TestCase":
            return {name: item for name, item in attributes.items() if not name.startswith("_")}
        names = _TELLING.get(base_name)
        if names is not None:
            found = {name: stored_attribute(value, name) for name in names.split()}
            return {name: item for name, item in found.items() if item is not MISSING}
    if _BOOKKEEPING not in attributes:
        return attributes
    # A row's columns come before its relationships, which lead back to it.
    mapped = [pair for pair in attributes.items() if pair[0] != _BOOKKEEPING]
    return dict(sorted(mapped, key=lambda pair: is_a(pair[1], list) or _BOOKKEEPING in (instance_dict(pair[1]) or ())))
