import pytest
from agent_board.domain.session.answers import picked
from agent_board.domain.session.questions import closing_question
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize(
    "text",
    [
        "Use `ready ? a : b` here",
        "Done.\n\n```js\nconst a = b?.c ?\n```",
        "See https://example.com/search?q=1",
        "It is fixed.\n\n## What changed?",
        "## Why?\n\n- it was slow\n- it was wrong",
        "Fixed. Would you like me to add tests?",
        "Fixed. Is there anything else I can help with?",
        "Fixed. Want me to:\n\n- add tests\n- update the docs",
        "Fixed. Let me know if you need more.",
        "Why did it fail? The cache was stale.",
        'The prompt now reads "Are you sure?"',
        "Should we cache it? I tried.\n\nIt did not help, so I took it out again.",
        "",
        "Root cause? Stale cache.",
        "为什么会失败？缓存过期了。",
        "测试通过了吗？是的，全部通过。",
        "已修复。还有什么需要帮忙的吗？",
        "確認文を「削除しますか？」に変えました。",
        "Warum schlug der Test fehl? Der Cache war veraltet.",
        "Почему тест падал? Кэш устарел.",
        "C'est corrigé. Avez-vous besoin d'autre chose ?",
    ],
)
def test_these_wait_for_nothing(text):
    assert closing_question(text) is None


@pytest.mark.parametrize(
    ("text", "question", "options"),
    [
        ("I found two.\n\nShould I go ahead?", "Should I go ahead?", ()),
        (
            "**Which one do you want?**\n1. **Red**\n   warm\n2. Blue",
            "Which one do you want?",
            ("Red", "Blue"),
        ),
        ("Two ways:\n\n- copy\n- link\n\nWhich do you prefer?", "Which do you prefer?", ("copy", "link")),
        ("Copy or link?\n\nA) copy\nB) link\n\nI lean to A.", "Copy or link?", ("copy", "link")),
        ("Would you like me to use tabs or spaces?", "Would you like me to use tabs or spaces?", ()),
        ("Which port should I use? Both are free.", "Which port should I use?", ()),
        ("Before I start:\n- Is it public?\n- Is it big?", "Is it public? Is it big?", ()),
        ("完了しました。続けますか？", "続けますか？", ()),
    ],
)
def test_these_wait_for_an_answer(text, question, options):
    assert closing_question(text) == (question, options)


@pytest.mark.parametrize(
    ("question", "remark"),
    [
        ("要删除旧表吗？", "我等你的答复。"),
        ("要删除旧表吗?", "删除后无法恢复。"),
        ("要删除旧表吗？", "\n\n我等你的答复。"),
        ("古いテーブルを削除しますか。", "元には戻せません。"),
        ("기존 테이블을 삭제할까요?", " 답변을 기다리겠습니다."),
        ("Soll ich die alte Tabelle entfernen?", " Sag mir kurz Bescheid."),
        ("¿Borro la tabla antigua?", " Espero tu respuesta."),
        ("Dois-je supprimer « users » ?", " C'est irréversible."),
        ("Удалить старую таблицу?", " Жду вашего ответа."),
        ("Να διαγράψω τον παλιό πίνακα;", " Περιμένω την απάντησή σας."),
        ("هل أحذف الجدول القديم؟", " أنتظر ردك."),
        ("क्या मैं पुरानी टेबल हटा दूँ?", " आपके जवाब का इंतज़ार है।"),
        ("Ջնջե՞մ հին աղյուսակը։", " Սպասում եմ։"),
        ("Nifute jedwali la zamani?", " Nasubiri jibu lako."),
        ("Drop the old table?", " I'll wait for your answer."),
    ],
)
def test_a_question_waits_in_any_language_though_a_remark_follows(question, remark):
    assert closing_question(question + remark) == (question, ())


@given(st.text("ab ?.\n-1`#*", max_size=60))
def test_a_question_is_never_empty(text):
    found = closing_question(text)
    assert found is None or "?" in found[0]


def test_an_option_that_is_a_number_wins_over_a_position():
    assert [picked(value, ("2", "8", "Many")) for value in ("2", "3", " many ", "9")] == [
        "2",
        "Many",
        "Many",
        None,
    ]
