"""Someone at the screen: moves the real X pointer, and looks at what is drawn."""

import subprocess
import time

import numpy as np
import slicer
from PySide6.QtCore import QPoint
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QCheckBox, QScrollArea

from slicer_host.pythonqt import to_pyside

LEFT, RIGHT, WHEEL_UP = 1, 3, 4


class User:
    def __init__(self, host):
        self._host = host

    def wait(self, seconds=0.15):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self._host.qt_application.processEvents()
            time.sleep(0.002)

    def press(self, button):
        self.wait()  # until the layout has settled
        button = to_pyside(button)
        assert button.isVisible() and button.isEnabled()
        self._host.window.findChild(QScrollArea).ensureWidgetVisible(button, 0, 10)
        place = button.rect().center()
        if isinstance(button, QCheckBox):  # only its box and its text take a click
            place.setX(10)
        self._click(button.mapToGlobal(place), LEFT)

    def pick_cell(self, table, row, column=0):
        self.wait()
        table = to_pyside(table)
        table.scrollToItem(item := table.item(row, column))
        self._click(table.viewport().mapToGlobal(table.visualItemRect(item).center()), LEFT)

    def open_tab(self, tabs, title):
        self.wait()
        bar = to_pyside(tabs).tabBar()
        titles = [bar.tabText(n) for n in range(bar.count())]
        self._click(bar.mapToGlobal(bar.tabRect(titles.index(title)).center()), LEFT)

    def choose(self, selector, text):
        """Without a window manager, an open list takes no clicks."""
        selector = to_pyside(selector)
        assert selector.isVisible() and selector.isEnabled()
        titles = [selector.itemText(n) for n in range(selector.count())]
        selector.setCurrentIndex(titles.index(min((one for one in titles if one.startswith(text)), key=len)))
        self.wait(0.02)

    def fill_in(self, field, text):
        self.press(field)
        self.type(text)

    def type(self, text):
        self._do(["key", "ctrl+a"], ["type", text], ["key", "Return"])

    def hit(self, key):
        self._do(["key", key])
        self.wait(0.05)  # a button's shortcut presses it for a moment

    def click_at(self, ras, button=LEFT, view="Red"):
        self._click(self._on_screen(ras, view), button)

    def control_click_at(self, ras):
        self._do(["keydown", "ctrl"])
        self.click_at(ras)
        self._do(["keyup", "ctrl"])

    def drag(self, start, end, view="Red"):
        (x, y), (to_x, to_y) = (self._on_screen(ras, view).toTuple() for ras in (start, end))
        self._do(["mousemove", x + 1, y], ["mousemove", x, y], ["mousedown", LEFT])
        self._do(["mousemove", to_x + 1, to_y], ["mousemove", to_x, to_y], ["mouseup", LEFT])

    def pixel_of(self, ras, view="Red"):
        """Row and column in `see`."""
        node = self._host.layout.sliceWidget(view).mrmlSliceNode()
        x, y, *_ = np.linalg.solve(slicer.util.arrayFromVTKMatrix(node.GetXYToRAS()), [*ras, 1])
        return node.GetDimensions()[1] - 1 - round(y), round(x)

    def look_at(self, ras, field_mm=120):
        for name in self._host.layout.sliceViewNames():
            node = self._host.layout.sliceWidget(name).mrmlSliceNode()
            width, height, _ = node.GetDimensions()
            node.SetFieldOfView(field_mm, field_mm * height / width, node.GetFieldOfView()[2])
            node.JumpSliceByCentering(*ras)
        self.wait()

    def see(self, view="Red"):
        """The view's pixels on the screen: [row, column, red/green/blue] from 0 to 1."""
        canvas = self._host.layout.sliceWidget(view).sliceView()._canvas
        image = self._grab().copy(canvas.geometry()).toImage().convertToFormat(QImage.Format_RGBA8888)
        return np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., :3] / 255

    def screenshot(self, path):
        assert self._grab().save(str(path))

    def _grab(self):
        self.wait()
        self.wait(0.05)  # a slow render can use up the first wait
        return self._host.qt_application.primaryScreen().grabWindow(
            0, *self._host.window.geometry().getRect()
        )

    def _click(self, position, button):
        x, y = position.toTuple()
        # Slicer places a point where the pointer last moved, and only after a move inside the view.
        self._do(["mousemove", x + 1, y + 1], ["mousemove", x, y], ["click", button])

    def _on_screen(self, ras, view):
        row, column = self.pixel_of(ras, view)
        return self._host.layout.sliceWidget(view).sliceView()._canvas.mapToGlobal(QPoint(column, row))

    def _do(self, *actions):
        for action in actions:
            subprocess.run(["xdotool", *map(str, action)], check=True)
            self.wait()
