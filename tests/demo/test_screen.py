from ngg_stream.demo.screen import Screen
from ngg_stream.records.types import LabelRecord, ModelVersion, Post


def test_markup_and_control_codes_are_shown_as_text(capsys):
    record = LabelRecord("1", ["[red]\a"], {"[red]\a": 0.9}, ModelVersion(1, 1))

    Screen().show(Post(text="[/bold] :smile: \x1b[2J\nnext"), record)

    assert capsys.readouterr().out == "  [red]\\x07           90%  [/bold] :smile: \\x1b[2J next\n"
