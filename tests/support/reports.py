"""Parts of reports on `demo`, and bodies for `demo.f`, for the `answer` fixture."""

ERROR = "raise ValueError('the shape has too many axes')"
QUOTE = "```\nValueError: the shape has too many axes\n```\n"
PRINT = "```python\nimport demo\nprint(demo.f())\n```\n"
OTHER = "raise KeyError('this name is given twice')"
CRASH = "import os; os.abort()"
CELL = "ValueError      Traceback (most recent call last)\nCell In[3], line 2\n"


def printing(*values):
    return [f"return {value!r}" for value in values]
