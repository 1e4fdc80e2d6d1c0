"""Schemathesis against our own OpenAPI."""

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from tests.server.rows import DATASET, give_dataset, job_record
from yolotune_server.records.tables import Change


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode))
def test_no_request_gets_a_server_error_or_an_undocumented_answer(api, mode):
    document = api.admin.get("/openapi.json").json()
    schema = schemathesis.openapi.from_dict(document)
    operations = [found.ok() for found in schema.get_all_operations() if found.ok().path != "/readyz"]  # 503: no Ray
    assert len(operations) == sum(map(len, document["paths"].values())) - 1
    known = {"jobs": "known", "datasets": DATASET, "models": DATASET}
    sent = set()

    for operation in operations:
        give_dataset(api.service, "admin")
        paused = job_record("known", "admin", wish="pause")  # its event stream ends
        api.service.registry.change(lambda _, paused=paused: Change.of_job(paused))

        @settings(max_examples=15, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
        @given(case=operation.as_strategy(generation_mode=mode), is_known=st.booleans())
        def check(case, is_known):
            if is_known and "id" in (case.path_parameters or {}):
                case.path_parameters["id"] = known.get(case.path.split("/")[2], "x")
            if is_known and isinstance(case.body, dict) and "data" in case.body:
                case.body["data"] = DATASET
            answer = case.call(app=api.app, base_url="http://testserver", headers={"Authorization": "Bearer secret"})
            sent.add(case.operation.label)
            checks = [not_a_server_error, content_type_conformance, response_schema_conformance]
            case.validate_response(answer, checks=checks)

        if mode.is_positive or operation.body or list(operation.iter_parameters()):
            check()
    assert len(sent) >= 20
