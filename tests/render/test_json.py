import json

import numpy as np

from betahat.core.values import Finding
from betahat.render.json import result_json


def test_numbers_are_exact_and_those_that_json_lacks_are_null():
    glance = {"n": np.int64(3), "aic": np.inf, "ok": np.True_, "sigma": np.float32(0.5)}
    tidy = {"term": np.array(["a", "b"]), "estimate": np.array([0.1 + 0.2, np.nan])}
    assert json.loads(result_json(glance, tidy, [Finding("code", "Message.", "Remedy.")])) == {
        "glance": {"n": 3, "aic": None, "ok": True, "sigma": 0.5},
        "tidy": [{"term": "a", "estimate": 0.1 + 0.2}, {"term": "b", "estimate": None}],
        "findings": [
            {"code": "code", "message": "Message.", "remedy": "Remedy.", "severity": "caution"}
        ],
    }


def test_accents_are_readable_and_control_codes_are_escaped():
    name = "Việt\x1b\x9b\u202e\u2028\n\udcff"
    text = result_json({name: name}, {}, [])
    assert "Việt" in text
    assert text.replace("\n", "").isprintable()
    assert json.loads(text)["glance"] == {name: name}
