"""Skips what needs a Vulkan device where there is none."""

import pytest

import lamina
from lamina.runtime.gpu.vulkan import describe


def require_vulkan():
    try:
        return describe()
    except lamina.Error as error:
        pytest.skip(error.message)
