import shutil

import pytest

import relpipe
from helpers import features, foreign_keys, kinds, rows, run, write


@pytest.fixture
def source(tmp_path):
    return write(
        tmp_path,
        paper_csv="id,code,pages,outlet,area\n1,x,10,2,a\n2,y,12,1,b\n3,z,10,2,\n",
        venue_csv="id,rank\n1,0.5\n2,1.5\n",
        cites_csv="citing,cited\n1,2\n3,1\n",
    )


def declare(source, text):
    return write(source, relpipe_toml=f"version = 1\n{text}")


@pytest.mark.slow
def test_a_written_schema_reads_back_to_the_same_predictions(demo, tmp_path):
    source = shutil.copytree(demo, tmp_path / "s")
    assert run("schema", source, "-o", source / "relpipe.toml").exit_code == 0
    schema = relpipe.schema(source)
    assert foreign_keys(schema) == foreign_keys(relpipe.schema(demo))
    assert {key.origin for key in schema.foreign_keys} == {"declared"}
    assert relpipe.classify(source, "paper.area", method="ica").equals(
        relpipe.classify(demo, "paper.area", method="ica")
    )


def test_writing_it_again_keeps_what_the_user_declared(tmp_path):
    write(
        tmp_path,
        junk_csv="a,b\n1\n2,3,4\n",
        **{'my "t"_txt': "title\nx:day:a b\n1,5:01/02/2020:u|v\n2:03/02/2020:v|w\n"},
    )
    declare(
        tmp_path,
        """
        [tables.junk]
        ignore = true
        [tables.'my "t"']
        separator = ":"
        header = 2
        time = "day"
        [tables.'my "t"'.columns]
        day = { kind = "date", format = "%m/%d/%Y" }
        "a b" = { kind = "list", separator = "|" }
        """,
    )
    before = rows(tmp_path, 'from "my ""t"""')
    assert run("schema", tmp_path, "-o", tmp_path / "relpipe.toml").exit_code == 0
    assert rows(tmp_path, 'from "my ""t"""') == before and before[0][0] == 1.5 and before[0][1].month == 1
    assert 'time = "day"' in (tmp_path / "relpipe.toml").read_text()


def test_it_overrides_each_kind_of_guess(source):
    declare(
        source,
        """
        [tables.Paper]
        primary_key = ["code"]
        foreign_keys = [{ columns = ["outlet"], references = "venue" }]
        columns = { pages = "category" }
        [tables.cites]
        foreign_keys = []
        """,
    )
    schema = relpipe.schema(source)
    assert foreign_keys(schema) == {"paper.outlet -> venue.id"} and kinds(schema, "paper")["pages"] == "category"
    found = features(source, "paper.area")
    assert (found["z", "venue.rank"], found["z", "pages = '10'"]) == (1.5, 1)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("[table.paper]", 'table is not a known entry. Did you mean "tables"?'),
        ("[tables.papr]", 'tables.papr: there is no table "papr". Did you mean "paper"?'),
        ('[tables.paper]\nprimary = ["id"]', 'tables.paper.primary is not a known entry. Did you mean "primary_key"?'),
        ("[tables.paper]\nprimary_key = 1", "tables.paper.primary_key must be a list"),
        ('[tables.paper]\nprimary_key = ["ib"]', 'tables.paper.primary_key: table "paper" has no column "ib"'),
        (
            '[tables.paper.columns]\npages = "numbr"',
            'tables.paper.columns.pages has no known kind. Did you mean "number"?',
        ),
        ('[tables.paper.columns]\npage = "number"', 'tables.paper.columns: table "paper" has no column "page"'),
        ('[tables.paper]\nforeign_keys = [{ columns = ["outlet"] }]', "tables.paper.foreign_keys[1] needs both"),
        (
            '[tables.paper]\nforeign_keys = [{ columns = "outlet", references = "v" }]',
            "foreign_keys[1]: there is no table",
        ),
        ('[tables.paper]\ntime = "when"', 'tables.paper.time: table "paper" has no column "when"'),
        ("[tables.paper", "is not valid TOML"),
    ],
)
def test_an_error_names_the_entry(text, says, source):
    result = run("classify", declare(source, text), "paper.area")
    assert result.exit_code == 1 and says in result.stderr and "relpipe.toml" in result.stderr


@pytest.mark.parametrize(("text", "says"), [("", "needs the line `version = 1`"), ("version = 2", "Upgrade relpipe")])
def test_the_version_is_required_and_a_newer_one_refused(text, says, source):
    assert says in run("schema", write(source, relpipe_toml=text)).stderr


def test_beside_a_single_file_it_is_not_read_and_a_note_says_so(source):
    declare(source, '[tables.paper.columns]\npages = "category"')
    assert f'--schema "{source / "relpipe.toml"}"' in run("schema", source / "paper.csv").stderr
    assert kinds(relpipe.schema(source / "paper.csv"), "paper")["pages"] == "number"
    assert "--schema" not in run("schema", source / "paper.csv", "--schema", source / "relpipe.toml").stderr
    assert "--schema" not in run("schema", source).stderr


@pytest.mark.parametrize(
    ("entry", "meant"), [("Pages", '"paper.pages"'), ("id", '"paper.id" or "venue.id"'), ("venu", '"venue"')]
)
def test_ignoring_a_bare_column_suggests_its_table(entry, meant, source):
    assert f"Did you mean {meant}?" in run("classify", source, "paper.area", "--ignore", entry).stderr
