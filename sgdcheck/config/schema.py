"""The JSON Schema that editors use to complete and check configs."""

from typing import Any

from sgdcheck.config.experiment import ExperimentSettings


def json_schema() -> dict[str, Any]:
    experiment = ExperimentSettings.model_json_schema()
    definitions = experiment.pop("$defs")
    # A required key may come from the top level or from a sweep.
    del experiment["required"]
    experiment["properties"]["sweep"] = {
        "description": "One experiment for each combination, such as {optimizer.batch: [1, 4]}.",
        "type": "object",
        "additionalProperties": {"type": "array", "minItems": 1},
    }
    experiments = {
        "description": "The other top-level keys are defaults for each entry.",
        "type": "array",
        "items": {"$ref": "#/$defs/Experiment"},
    }
    return {
        **experiment,
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "sgdcheck config",
        "properties": {**experiment["properties"], "experiments": experiments},
        "$defs": {**definitions, "Experiment": experiment},
    }
