"""Texts that are hard to lay out. Each holds the word NEEDLE, which a reader must get to see."""

ODD_TEXTS = {
    "emphasis": "*" * 600 + "NEEDLE" + "*" * 600,
    "underscores": "_" * 3000 + "NEEDLE" + "_" * 3000,
    "strikethrough": "~~a " * 600 + "NEEDLE" + " a~~" * 600,
    "list 12 deep": "".join(f"{'  ' * depth}- item\n" for depth in range(12)) + "  " * 12 + "- NEEDLE",
    "list 45 deep": "- " * 45 + "NEEDLE",
    "list 500 deep": "1. " * 500 + "NEEDLE",
    "quotes": ">" * 3000 + " NEEDLE",
    "text after deep quotes": "> " * 30 + "a\n\nNEEDLE",
    "brackets": "[" * 25_000 + " NEEDLE " + "]" * 25_000,
    "images": "![" * 2000 + " NEEDLE " + "](x)" * 2000,
    "unclosed links": "[a](" * 12_000 + " NEEDLE",
    "backticks": "".join("`" * count + " " for count in range(1, 300)) + "NEEDLE",
    "wide table": "|a" * 3000 + "|NEEDLE|\n" + "|-" * 3001 + "|\n" + "|b|\n" * 20,
    "long table": "|a|b|\n|-|-|\n" + "|1|2|\n" * 9000 + "|NEEDLE|2|",
    "surplus cell": "|a|b|\n|-|-|\n|1|2|NEEDLE|",
    "link definition": "[unused]: http://NEEDLE",
    "repeated reference": "[a]: http://" + "x" * 25_000 + "\n\n" + "[a] " * 6000 + "NEEDLE",
    "link with no text": "[](http://NEEDLE)",
    "link title": '[a](http://x "NEEDLE")',
    "image address": "![a](NEEDLE.png)",
    "words after a fence": "```python NEEDLE\nx = 1\n```",
    "many languages": "".join(f"```l{number}\nx\n```\n" for number in range(3000)) + "NEEDLE",
    "slow to highlight": "```c\n" + "a " * 20_000 + "\nNEEDLE\n```",
    "slow to highlight, in short lines": "```java\n" + "a b\n" * 12_000 + "NEEDLE\n```",
    "cubic to highlight": "```c\na" + " " * 40_000 + "!\nNEEDLE\n```",
    "combining marks": "a" + "\u0301" * 5000 + "NEEDLE",
}
# These are too long to show whole, so their needle is at the end.
HUGE_TEXTS = {
    "prose": lambda: "Some **words** here.\n\n" * 550_000 + "NEEDLE",
    "one line": lambda: "x" * 12_000_000 + " NEEDLE",
    "wide characters": lambda: "日" * 4_000_000 + " NEEDLE",
    "empty lines": lambda: "a" + "\n" * 12_000_000 + "NEEDLE",
    "code": lambda: "```python\n" + "x = f(1)\n" * 1_300_000 + "NEEDLE\n```",
}
