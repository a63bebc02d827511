"""The chat template that qnn_llama_runner has built in for each `decoder_model_version`."""

import re
from dataclasses import dataclass
from pathlib import PurePath


@dataclass(frozen=True)
class Family:
    in_path: str  # a pattern for the names of its models
    user: str = "{}"
    reply: str = ""  # what the reply follows; empty where the runner applies no template
    system: str | None = None  # None where the runner has no sound place for a system prompt

    def format(self, prompt: str, system: str | None) -> str:
        """The runner's text but for the order of the turns, which is enough to count tokens."""
        before = self.system.replace("{}", system) if system and self.system else ""
        return before + self.user.replace("{}", prompt) + self.reply


_IM_USER, _IM_SYSTEM = "<|im_start|>user\n{}<|im_end|>\n", "<|im_start|>system\n{}<|im_end|>\n"
_GEMMA = ("<start_of_turn>user\n{}<end_of_turn>\n", "<start_of_turn>model\n")
FAMILIES = {
    "llama2": Family(r"stories\d|llama.?2\b"),
    "llama3": Family(
        r"llama.?3",
        "<|start_header_id|>user<|end_header_id|>\n\n{}<|eot_id|>",
        "<|start_header_id|>assistant<|end_header_id|>\n\n",
        "<|start_header_id|>system<|end_header_id|>\n\n{}<|eot_id|>",
    ),
    "gemma": Family(r"gemma(?!.?[234](?!b))", *_GEMMA),
    "gemma2": Family(r"gemma.?2(?!b)", *_GEMMA),
    "gemma3": Family(r"gemma.?3(?!b)", *_GEMMA),
    "gemma4": Family(
        r"gemma.?4(?!b)",
        "<bos><|turn>user\n{}<turn|>\n",
        "<|turn>model\n",
        "<|turn>system\n{}<turn|>\n",
    ),
    "granite": Family(
        r"granite",
        "<|start_of_role|>user<|end_of_role|>{}<|end_of_text|>\n",
        "<|start_of_role|>assistant<|end_of_role|>",
        "<|start_of_role|>system<|end_of_role|>{}<|end_of_text|>\n",
    ),
    "phi_4_mini": Family(r"phi.?4", "<|user|>{}<|end|>", "<|assistant|>", "<|system|>{}<|end|>"),
    "qwen2_5": Family(r"qwen.?2"),
    "qwen3": Family(r"qwen.?3", _IM_USER, "<|im_start|>assistant", _IM_SYSTEM),
    "smollm2_135m": Family(r"smollm.?2", _IM_USER, "<|im_start|>assistant\n\n", _IM_SYSTEM),
    "smollm3": Family(
        r"smollm.?3", _IM_USER, "<|im_start|>assistant\n", "<|im_start|>system\n{}\n\n"
    ),
    "codegen": Family(r"codegen"),
    "glm": Family(r"glm", "<|user|>\n{}", "<|assistant|>\n", "<|system|>\n{}"),
}

# The runner writes out the token that stopped it.
END_TOKEN = re.compile(
    r"(?:<\|(?:eot_id|eot|end_of_text|endoftext|im_end|end|user)\|>|<end_of_turn>|<turn\|>|<eos>"
    r"|</s>)\s*\Z"
)


def family_in(path: PurePath) -> str | None:
    """The family that the name of the .pte, or else of its folder, gives beyond doubt."""
    for name in (path.name, path.parent.name):
        found = [key for key, each in FAMILIES.items() if re.search(each.in_path, name.lower())]
        if found:
            return found[0] if len(found) == 1 else None
    return None
