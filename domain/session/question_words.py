"""Tells a question that waits for an answer from one that does not, in languages other than English.

No list of words can cover every language. So a question near the end of the text waits unless these
words show that it is rhetorical or a polite offer, and a language that they lack errs toward asking.
"""

import re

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
