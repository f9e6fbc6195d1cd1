"""Activate the editable installs in this folder. Python imports this module as it starts.

An editable install names its project's folder, which is a new copy in each run. So such files come
as templates, and the first Python of a run fills them in. This must work on Python 3.8.
"""

import os
import site

_HERE = os.path.dirname(os.path.abspath(__file__))

for _name in os.listdir(_HERE):
    _path, _ending = os.path.splitext(os.path.join(_HERE, _name))
    if _ending == ".template" and not os.path.exists(_path):
        with open(_path + _ending, encoding="utf-8") as _template:
            _text = _template.read().replace("@WORKING_FOLDER@", os.path.dirname(_HERE))
        with open(_path, "w", encoding="utf-8") as _file:
            _file.write(_text)
site.addsitedir(_HERE)
