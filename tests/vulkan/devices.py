"""Skips what needs a Vulkan device where there is none."""

import pytest

import lamina
from lamina.backends.vulkan import BACKEND


def require_vulkan():
    try:
        return BACKEND.describe()
    except lamina.Error as error:
        pytest.skip(error.message)
