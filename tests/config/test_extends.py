from pytest_npu.config import limits
from pytest_npu.core.target import parse_target
from tests.config.support import MANIFEST, manifest_of, refused, write

PHONE = parse_target("8gen3")


def test_this_files_keys_win_and_each_path_starts_at_its_own_file(tmp_path):
    write("base/common.yaml", "qnn_sdk: sdk" + MANIFEST.replace("cpu", "cpu, env: {A: 1, B: 1}"))
    manifest = manifest_of("""
        extends: base/common.yaml
        runners: {llama: {android: new}}
        models:
          f16: {env: {B: 2}}
          m-q4: {context: 64}
          more: {runner: llama, path: more.gguf}
    """)
    model = manifest.model("f16", PHONE)
    assert (model.path, model.qnn_sdk) == (tmp_path / "base/f16.gguf", tmp_path / "base/sdk")
    assert (model.runner.folders, model.env) == ((tmp_path / "new",), {"A": "1", "B": "2"})
    assert [manifest.model(name, PHONE).context for name in ("m-q8", "m-q4")] == [None, 64]
    assert manifest.axes("m-q4") == {"quant": "q4"}
    assert manifest.model("more", PHONE).path == tmp_path / "more.gguf"


def test_of_several_bases_the_later_wins():
    write("root.yaml", "qnn_sdk: root" + MANIFEST)
    write("a.yaml", "extends: root.yaml\nqnn_sdk: a")
    write("b.yaml", "extends: root.yaml")
    assert manifest_of("extends: [a.yaml, b.yaml]").model("g", PHONE).qnn_sdk.name == "a"


def test_an_error_names_the_file_that_holds_it():
    write("common.yaml", MANIFEST.replace("backend", "bakend"))
    with refused("common.yaml:5", "did you mean 'backend'"):
        manifest_of("extends: common.yaml\nmodels: {f16: {context: 1}}")


def test_a_path_that_inherited_variants_would_hide():
    write("common.yaml", MANIFEST)
    with refused("manifest.yaml:2", "would win over this path"):
        manifest_of("extends: common.yaml\nmodels: {g: {path: new}}")
    manifest = manifest_of("extends: common.yaml\nmodels: {g: {path: new, variants: []}}")
    assert manifest.model("g", PHONE).path.name == "new"


def test_a_cycle_a_missing_base_and_too_many():
    write("a.yaml", "\n\nextends: manifest.yaml")
    with refused("a.yaml:2", "cycle: manifest.yaml -> a.yaml -> manifest.yaml"):
        manifest_of("extends: a.yaml")
    with refused("manifest.yaml:1", "not a file"):
        manifest_of("extends: none.yaml")
    for n in range(limits.EXTENDED_FILES + 1):
        write(f"{n}.yaml", f"extends: {n + 1}.yaml")
    with refused(".yaml:1", "limit of"):
        manifest_of("extends: 0.yaml")
