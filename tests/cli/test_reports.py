import json
import re
from base64 import b64decode
from html import escape
from xml.etree import ElementTree

HOSTILE = "<script>$\\frac$ & 新闻"


def plotted_texts(page):
    pictures = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    return [list(ElementTree.fromstring(b64decode(picture)).itertext()) for picture in pictures]


def rows(page):
    return [re.findall(r"<td[^>]*>(.*?)</td>", line) for line in page.splitlines()]


def test_evaluate_reports_languages_and_mistakes_as_text(cli, model, unseen, tmp_path):
    wrong = {"id": "w", "text": "goal match striker <img src=x>", "label": HOSTILE, "lang": "<b>"}
    data, report = tmp_path / "posts.jsonl", tmp_path / "report.html"
    data.write_text("\n".join(map(json.dumps, [*(row | {"lang": "en"} for row in unseen), wrong])))
    assert cli("evaluate", data, "--model", model, "--report", report).status == 0
    page = report.read_text()
    assert ["en", "30", "100.0%", "100.0%"] in rows(page)
    assert ["&lt;b&gt;", "1", "0.0%", "0.0%"] in rows(page)
    assert [escape(wrong["text"]), "w", escape(HOSTILE), "sport"] in [r[:4] for r in rows(page)]
    assert not re.search("<script|<img src=x|\x1b|https?:", page)
    confusions, calibration = plotted_texts(page)
    assert HOSTILE in confusions
    assert (confusions.count("10"), confusions.count("1")) == (3, 1)
    assert "how often it is true" in calibration


def test_replay_reports_accuracy_over_time(cli, train_file, tmp_path):
    report = tmp_path / "report.html"
    scores = json.loads(cli("replay", train_file, "--json", "--report", report).out)
    assert ["accuracy", f"{scores['accuracy']:.1%}"] in rows(report.read_text())
    assert "all so far" in plotted_texts(report.read_text())[0]


def test_a_report_cannot_overwrite_the_model(cli, model, unseen_file):
    assert ".html" in cli("evaluate", unseen_file, "--model", model, "--report", model).failure()
