import pytest

from pytest_npu import diagnose
from pytest_npu.config.rules import load_rules
from pytest_npu.core.errors import ConfigError

RULES = """\
rules:
  - cause: NPU_Memory
    match: '内存池 full after (?P<size>\\d+) KB'
    example: 内存池 full after 2048 KB
    says: 'the pool holds {size:KiB}'
    fix: Raise POOL_MB.
"""


def load(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "my rules.yaml"
    path.write_bytes(text.encode(encoding))
    return load_rules(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "  \r\n"])
def test_a_rule_names_a_failure(tmp_path, encoding, ending):
    rules = load(tmp_path, RULES.replace("\n", ending), encoding)
    found = diagnose("内存池 FULL after 4096 KB", 0, rules=rules)
    assert (found.cause, found.fix) == ("npu-memory", "Raise POOL_MB.")
    assert "the pool holds 4.0 MiB" in found.evidence


def test_no_file_and_no_rules(tmp_path):
    assert load_rules(None) == ()
    assert load(tmp_path, "rules:\n  # - cause: crash\n") == ()


def test_a_number_and_a_block_scalar_are_patterns(tmp_path):
    text = "rules:\n- cause: crash\n  match:\n  - 4.10\n  - |\n    it broke\n  example: it broke\n"
    assert load(tmp_path, text)[0].match == ("4.10", "it broke")


def test_a_pattern_that_needs_a_logcat_prefix_is_refused(tmp_path):
    text = "rules: [{cause: crash, match: 'MyTag.*boom', example: 'E/MyTag( 12): boom'}]"
    with pytest.raises(ConfigError, match="with no prefix: 'boom'"):
        load(tmp_path, text)


def test_rules_work_up_to_the_limit_on_their_size(tmp_path):
    def rules(count):
        rule = "- {{cause: crash, match: 'a{0} .{{0,100}}b', example: a{0} b}}\n"
        return load(tmp_path, "rules:\n" + "".join(map(rule.format, range(count))))

    assert diagnose("a159 then b", 0, rules=rules(160)).cause == "crash"
    with pytest.raises(ConfigError, match="too large together"):
        rules(200)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("NPU_Memory", "npu-memroy", r":2: .*did you mean 'npu-memory'"),
        ("NPU_Memory", "device-lost", r":2: .*told from the device"),
        ("match:", "macth:", r":3: unknown key 'macth'"),
        ("内存池 full after (", "(?<!x)(", r":3: .*no look-around"),
        ("KB'", "KB|'", r":3: .*would match every log"),
        ("KB'", "KB\\nnext'", r":3: .*within one line"),
        ("after 2048", "before 2048", r":4: the rule does not match its example"),
        ("    example: 内存池 full after 2048 KB\n", "", r":2: the key 'example' is missing"),
        ("{size:", "{sise:", r":5: .*did you mean 'size'"),
        (":KiB}", ":KB}", r":5: unknown unit 'KB'"),
    ],
)
def test_a_bad_rule_is_refused_with_its_line(tmp_path, old, new, message):
    with pytest.raises(ConfigError, match=r"my rules\.yaml" + message):
        load(tmp_path, RULES.replace(old, new))
