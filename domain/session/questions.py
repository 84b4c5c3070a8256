"""Decides whether the model's final text waits for an answer."""

import re

from ..text import one_line

_FENCED = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)", re.M | re.S)
# Question marks in these are nobody's question.
_QUOTED = re.compile(
    r"`[^`\n]*`|\b\w+://\S*[^\s?.,)]|\"[^\"\n]*\"|“[^”\n]*”|„[^“”\n]*[“”]|«[^»\n]*»|「[^」\n]*」"
)
# Headings, quotations, tables, and lines all in bold that are not questions.
_NOT_PROSE = re.compile(r"\s*(#|>|\||\*\*[^*]+\*\*\s*$(?<!\?\*\*))")
# An item of a list, with its text in group 1.
_ITEM = re.compile(r"\s*(?:[-*•]|\d+[.)]|\(?[A-Za-z]\)|[A-Z]\.|\**Option \w+\**[:.)]\**)\s+(.+)")
# Greek asks with a semicolon, and Armenian with a mark inside a word.
_QUESTION_MARK = r"(?:[?？؟፧\u037e]|(?<=[\u0386-\u03ce]);)"
# In Chinese and Japanese, no space follows the end of a sentence.
_SENTENCE = re.compile(
    rf".+?(?:(?:[.!]|{_QUESTION_MARK})[*_)]*(?=[\s\u3040-\u9fff]|$)|[。？！।։።۔][*_)）]*|$)"
)
_ASKS = re.compile(rf"{_QUESTION_MARK}[!！*_)）]*$|\u055e")
# Signs that a question is put to the reader.
_ADDRESSED = re.compile(r"\b(you|your|(should|shall|can|may|do) (I|we))\b|^\W*which\b", re.I)
# Phrases that ask for an answer without a question mark.
_DEMAND = re.compile(
    r"\b(please (choose|pick|confirm|specify|clarify)|(let me know|tell me) which|I need you to)\b", re.I
)
# A polite offer of more help waits for no answer, unless it also has one of the _BLOCKING words.
_OFFER = re.compile(
    r"\b(would you (also )?like|(do you )?want me to|anything else|any (other |more |further )?questions"
    r"|(shall|should|can) I also|does (that|this) (help|make sense)|need (any|anything|more)"
    r"|(what|how) else|let me know if|how can I help)\b",
    re.I,
)
_BLOCKING = re.compile(
    r"\b(which|proceed|go ahead|continue|before I|prefer|instead)\b|\bor\b(?! (any|is|not))", re.I
)


def closing_question(text: str) -> tuple[str, tuple[str, ...]] | None:
    """Returns the question that a text ends on and the options listed next to it, or None."""
    lines = _FENCED.sub("", text)[-4000:].splitlines()
    blocks = _blocks([line for line in lines if not _NOT_PROSE.match(line)])
    match blocks[-2:]:
        case [str(before), str(close)] if _only_awaits(close):
            blocks[-2:] = [f"{before} {close}"]
    match blocks[-3:]:
        case [*_, str(lead), list(items)]:
            if question := _question_in(lead, listed=True):
                return question, _options(items)
            # "Before I start:", then a list of questions.
            asked = [item for item in items if _question_in(item)]
            return (one_line(" ".join(asked), 500), ()) if len(asked) == len(items) else None
        case [*_, str(lead), list(items), str(close)]:
            if question := _question_in(close):
                refers_to_list = re.search(r"\bwhich\b", question, re.I)
                return question, (_options(items) if refers_to_list else ())
            # A short recommendation may follow the options.
            question = _question_in(lead, listed=True) if len(close) < 200 else None
            return (question, _options(items)) if question else None
        case [*_, str(close)]:
            if question := _question_in(close):
                return question, ()
    return None


def _only_awaits(paragraph: str) -> bool:
    """True for a remark such as "I will wait for your answer", which belongs to the paragraph before it."""
    return len(paragraph) <= SHORT_REMARK and bool(AWAITING.search(paragraph))


def _blocks(lines: list[str]) -> list[str | list[str]]:
    """Groups lines of Markdown: a paragraph becomes a string, and a list becomes a list of its items."""
    blocks: list[str | list[str]] = []
    after_blank = True
    for line in lines:
        last = blocks[-1] if blocks else None
        continues_item = isinstance(last, list) and line.startswith("  ")
        if not line.strip() or continues_item:
            pass
        elif item := _ITEM.match(line):
            if isinstance(last, list):
                last.append(item[1])
            else:
                blocks.append([item[1]])
        elif isinstance(last, str) and not after_blank:
            blocks[-1] = f"{last} {line.strip()}"
        else:
            blocks.append(line.strip())
        after_blank = not line.strip()
    return blocks


def _question_in(paragraph: str, *, listed: bool = False) -> str | None:
    """Returns the paragraph's last sentence that waits for an answer. `listed` says that a list follows."""
    masked = _QUOTED.sub(lambda quoted: "x" * len(quoted[0]), paragraph)
    sentences = list(_SENTENCE.finditer(masked))
    in_english = is_english(masked)
    for found in reversed(sentences):
        sentence, rest = found[0].strip(), masked[found.end() :]
        is_offer = _OFFER.search(sentence) or OFFER.search(sentence)
        if is_offer and not _BLOCKING.search(sentence):
            continue
        has_question_form = _ASKS.search(sentence) or UNMARKED_QUESTION.search(sentence)
        # A question that the text goes on from is rhetorical, unless it is put to the reader.
        final = found is sentences[-1] and not listed
        choice = listed and re.search(r"\bor\b", sentence)
        to_reader = _ADDRESSED.search(sentence) if in_english else _is_left_open(sentence, rest)
        asks = has_question_form and (final or choice or to_reader or AWAITING.search(rest))
        if asks or _DEMAND.search(sentence):
            return one_line(paragraph[found.start() : found.end()].replace("**", ""), 500)
    return None


def _is_left_open(question: str, rest: str) -> bool:
    """True if a question that is not in English has at most a short remark after it, which is no answer."""
    is_answered = RHETORICAL.search(question) or ANSWER.match(rest)
    return len(rest) <= SHORT_REMARK and not is_answered


def _options(items: list[str]) -> tuple[str, ...]:
    """Returns a list's items as options. A single item offers no choice, so it gives none."""
    return tuple(one_line(item.replace("**", "")) for item in items) if len(items) > 1 else ()


# Common words that other languages in the Latin alphabet don't have.
_ENGLISH = re.compile(r"\b(the|it|this|that|and|with|you|your|should|did|does|why|what|how|not|yes)\b", re.I)
# A text in ASCII with fewer words than this may well be English without any of them.
_WORDS_TO_TELL = 6
# In characters: the most that may follow a question before the text has moved on from it.
SHORT_REMARK = 160

# Questions that writers ask in order to answer them: why, and what the cause or the result was.
RHETORICAL = re.compile(
    r"\b(warum|wieso|weshalb|ursache|ergebnis|pourquoi|résultat|por qu[eéê]|resultado|perché|risultato|waarom"
    r"|varför|hvorfor|miksi|dlaczego|proč|miért|de ce|neden|mengapa|kenapa|tại sao|vì sao"
    r"|почему|зачем|причина|результат|чому|γιατί|لماذا|چرا|למה|מדוע)\b"
    r"|为什么|為什麼|为何|為何|原因|结果呢|結果は|なぜ|どうして|왜|원인|क्यों|ทำไม",
    re.I,
)
# The start of a sentence that answers the question before it.
ANSWER = re.compile(
    r"\W*((ja|nein|nee|oui|non|sí|sì|sim|não|no|tak|да|нет|evet|hayır)[,.!]|是的|不是|はい|いいえ)", re.I
)
# Offers of anything else.
OFFER = re.compile(
    r"noch etwas|sonst noch|weitere Fragen|autre chose|d.autres questions|algo más|algo mais|mais alguma"
    r"|qualcos.altro|nog iets|coś jeszcze|(что|чем)-(то|нибудь) ещ[её]|还有什么|還有什麼|还有其他|還有其他"
    r"|[他ほか]に(も|何か)|더 필요한",
    re.I,
)
# Ways to say that the writer now waits for the reader, English ones too.
AWAITING = re.compile(
    r"\b(a?wait(ing)? (for )?your|your call|up to you|until you (say|answer|confirm)|let me know\W*$"
    r"|warte auf (deine|Ihre)|j.attends (votre|ta|ton)|(espero|aguardo) (a )?(tu|su|sua)|attendo la (tua|sua)"
    r"|wacht op (je|jouw|uw)|czekam na|жду (ваш|тво|ответ|подтвержд)\w*|чекаю на)"
    r"|等待?[你您]的?(答复|答覆|回复|回覆|确认|確認|决定|決定|指示)|[请請](选择|選擇)|お待ちして|기다리겠습니다",
    re.I,
)
# The ends of questions that are written without a question mark, in Japanese, Chinese, Korean and Thai.
UNMARKED_QUESTION = re.compile(r"((ます|です|ません|しょう)か|[吗嗎]|까요|니까|(ไหม|หรือไม่)(ครับ|คะ)?)[。.]?$")


def is_english(text: str) -> bool:
    """Says whether a paragraph is in English, or too short to tell."""
    if _ENGLISH.search(text):
        return True
    has_other_letters = any(character.isalpha() and not character.isascii() for character in text)
    return not has_other_letters and len(text.split()) < _WORDS_TO_TELL
