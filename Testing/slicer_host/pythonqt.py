"""The `qt` module: PySide6 objects that obey PythonQt's rules, and refuse what only PySide allows.

- A Qt property is an attribute, never a call, and nothing else can be assigned.
- Signals connect by their full signature, to functions and methods, which get as many arguments as they take.
- Arguments are positional, and enum values are unscoped integers.
- An exception in a slot is printed and swallowed.
"""

import enum
import inspect
import traceback

from PySide6 import QtCore, QtGui, QtUiTools, QtWidgets

replacements = {}  # classes that the host provides itself

_PYTHON_POINTERS = ("vtkMRMLNode*",)  # stand-ins send these as Python objects


class _Flag(int):
    def __new__(cls, member):
        flag = super().__new__(cls, member.value)
        flag.member = member
        return flag

    def __or__(self, other):
        return _Flag(self.member | other.member)


def to_pyside(value):
    if isinstance(value, _Flag):
        return value.member
    if isinstance(value, list | tuple):
        return [to_pyside(item) for item in value]
    return value._target if isinstance(value, _Wrapper) else value


def to_pythonqt(value):
    if isinstance(value, enum.Enum):
        return _Flag(value)
    if isinstance(value, list):
        return tuple(to_pythonqt(item) for item in value)
    is_qt = isinstance(value, QtCore.QObject) or type(value).__module__.startswith("PySide6")
    return _Instance(value) if is_qt else value


def _positional(function):
    return lambda *arguments: to_pythonqt(function(*to_pyside(arguments)))


class _Wrapper:
    def __init__(self, target):
        vars(self)["_target"] = target

    def __eq__(self, other):
        return self._target == to_pyside(other)

    def __hash__(self):
        return id(self._target)


class _Type(_Wrapper):
    def __call__(self, *arguments):
        return _positional(self._target)(*arguments)

    def __getattr__(self, name):
        member = getattr(self._target, name)
        if inspect.isclass(member):
            raise AttributeError(f"PythonQt has no enum scopes: leave out '{name}'")
        return to_pythonqt(member) if isinstance(member, enum.Enum) else _positional(member)


class _Instance(_Wrapper):
    def __getattr__(self, name):
        target = self._target
        if name == "className":
            return target.metaObject().className
        if qt_property := self._property(name):
            return to_pythonqt(qt_property.read(target))
        member = getattr(target, name)
        if isinstance(member, QtCore.SignalInstance):
            raise AttributeError(f"connect '{name}' by its signature")
        if isinstance(member, enum.Enum) or not callable(member):
            return to_pythonqt(member)
        return _positional(member)

    def __setattr__(self, name, value):
        qt_property = self._property(name)
        if not qt_property or not qt_property.write(self._target, to_pyside(value)):
            raise AttributeError(f"'{name}' is no Qt property that takes {value!r}")

    def connect(self, signature, slot):
        if not (inspect.isfunction(slot) or inspect.ismethod(slot)):
            raise TypeError("PythonQt fits a signal's arguments only to functions and methods")
        signal, offered = self._signal(signature)
        link = QtCore.QObject.connect(self._target, signal, _guarded(slot, offered))
        vars(self._target).setdefault("_connections", {})[signature, slot] = link
        return True

    def disconnect(self, signature, slot):
        return QtCore.QObject.disconnect(self._target._connections.pop((signature, slot)))

    def _property(self, name):
        if not isinstance(self._target, QtCore.QObject):
            return None
        meta = self._target.metaObject()
        index = meta.indexOfProperty("objectName" if name == "name" else name)
        return meta.property(index) if index >= 0 else None

    def _signal(self, signature):
        for pointer in _PYTHON_POINTERS:
            signature = signature.replace(pointer, "PyObject")
        meta = self._target.metaObject()
        index = meta.indexOfSignal(signature)
        if index < 0:
            raise AttributeError(f"{meta.className()} has no signal {signature}")
        return QtCore.SIGNAL(signature), meta.method(index).parameterCount()


def _guarded(slot, offered):
    taken = len(inspect.signature(slot).parameters)

    def call(*arguments):
        try:
            slot(*map(to_pythonqt, arguments[:taken]))
        except Exception:
            traceback.print_exc()

    # PySide counts a slot's parameters to decide how many arguments it sends.
    return (lambda: call(), lambda a: call(a), lambda a, b: call(a, b))[offered]


def __getattr__(name):
    if name in replacements:
        return _Type(replacements[name])
    for library in (QtCore, QtGui, QtWidgets, QtUiTools):
        if name.startswith("Q") and hasattr(library, name):
            return _Type(getattr(library, name))
    raise AttributeError(name)
