"""Small pieces of English that messages share."""


def counted(count: int, noun: str) -> str:
    """`count` and `noun`, in the plural unless there is one."""
    if count == 1:
        return f"1 {noun}"
    return f"{count} {noun}{'es' if noun.endswith('ch') else 's'}"
