"""The adapters, on small files written in each source's documented layout."""

import gzip
import json

import datasets
import pytest

from nlplab import data
from nlplab.data import catalogue, sources
from tests.server import serving


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Serve rows in place of the Hub, and note what was asked for."""
    load_dataset, asked = datasets.load_dataset, []

    def serve(rows):
        (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))

        def local(repository, split, **options):
            asked.append((repository, split, options))
            files = str(tmp_path / "rows.jsonl")
            return load_dataset("json", data_files=files, split="train", cache_dir=str(tmp_path))

        monkeypatch.setattr(datasets, "load_dataset", local)
        return asked

    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    return serve


@pytest.fixture
def origin(tmp_path, monkeypatch):
    def serve(text):
        (tmp_path / "file").write_bytes(text if isinstance(text, bytes) else text.encode())
        monkeypatch.setattr(datasets.DownloadManager, "download", lambda _, url: tmp_path / "file")

    return serve


def test_stsb_has_tabs_lone_quotes_and_extra_columns(origin):
    origin(
        'main-news\tMSRpar\t2012test\t0001\t2.500\t"It rains, she said.\tIt is wet.\n'
        "main-forums\tanswer-answer\t2016\t0002\t4\tNA\tCafé\tcredit one\tcredit two\n"
    )
    assert [list(row.values()) for row in data.load("stsb", "test")] == [
        ['"It rains, she said.', "It is wet.", 2.5, "MSRpar"],
        ["NA", "Café", 4.0, "answer-answer"],
    ]


def test_sick_has_a_header_and_labels_in_words(origin):
    origin(
        "pair_ID\tsentence_A\tsentence_B\trelatedness_score\tentailment_judgment\r\n"
        "6\tA hen sits\tNo hen sits\t3.3\tCONTRADICTION\r\n"
    )
    (row,) = data.load("sickr", "test")
    assert list(row.values()) == ["A hen sits", "No hen sits", 3.3, 2]


def test_snli_drops_pairs_without_consensus_and_takes_the_books_rows(hub):
    asked = hub([{"premise": f"p{i}", "hypothesis": "h", "label": i % 4 - 1} for i in range(4400)])
    rows = data.load("snli", "train")
    assert len(rows) == 3000 and rows["premise"][:4] == ["p1", "p2", "p3", "p5"]
    assert len(data.load("snli", "train", whole=True)) == 3300
    assert asked[0] == ("stanfordnlp/snli", "train", {})


def test_a_years_subsets_are_recognised_in_any_order(hub, monkeypatch):
    pairs = [{"sentence1": text, "sentence2": "x"} for text in "abcde"]
    starts = {"news": (0, 2), "images": (3, 2)}
    known = {catalogue.fingerprint([pairs[i]]).sha256: (name, n) for name, (i, n) in starts.items()}
    monkeypatch.setattr(catalogue, "subset_starts", lambda name: known)
    hub([pairs[i] | {"score": 1.0, "split": "test"} for i in (3, 4, 2, 0, 1)])
    assert data.load("sts13", "test")["subset"][:] == ["images"] * 2 + ["unknown"] + ["news"] * 2


@pytest.mark.parametrize("year", range(12, 17))
def test_the_subsets_cover_each_year(year):
    sizes = [size for _, size in catalogue.subset_starts(f"sts{year}").values()]
    assert sum(sizes) == catalogue.book_fingerprint(f"sts{year}", "test").rows


def test_transcripts_split_at_the_last_turn(hub):
    prompt = "\n\nHuman: Hi\n\nAssistant: Hello\n\nHuman: Help?\n\nAssistant:"
    replies = [(" Yes.", " No."), (" Same", " Same"), (" Yes.", " ")]
    hub([{"chosen": prompt + a, "rejected": prompt + b} for a, b in replies])
    expected = {"prompt": prompt, "chosen": "Yes.", "rejected": "No."}
    assert data.load("hh-helpful", "test").to_list() == [expected]


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("sst2", {"text": "fine", "label": 1}),
        ("mnli", {"premise": "p", "hypothesis": "h", "label": 0}),
        ("gsm8k", {"question": "1 + 1?", "answer": "#### 2"}),
    ],
)
def test_extra_columns_are_dropped(hub, name, row):
    hub([row | {"extra": "x"}])
    assert data.load(name, "train").to_list() == [row]


@pytest.mark.parametrize("name", ["snli", "sst2", "sts12"])
def test_a_changed_layout_is_an_error_and_no_failed_download(hub, name):
    hub([{"sentence": "a"}])
    with pytest.raises(ValueError, match="not laid out as expected|is missing"):
        data.load(name, "test")


def test_a_file_is_fetched_over_http(tmp_path, monkeypatch):
    path = tmp_path / "brmson/dataset-sts/HEAD/data/sts/sick2014/SICK_trial.txt"
    path.parent.mkdir(parents=True)
    path.write_text("header\n1\tA hen\tA bird\t4\tENTAILMENT\n")
    monkeypatch.setattr(datasets.config, "DOWNLOADED_DATASETS_PATH", tmp_path / "cache")
    with serving(tmp_path) as address:
        monkeypatch.setattr(sources, "GITHUB", address)
        assert data.load("sickr", "validation")["sentence2"][:] == ["A bird"]
        with pytest.raises(data.DownloadError, match="set NLPLAB_DATA"):
            data.load("sickr", "test")


def test_wikipedia_lines_are_distinct_and_stop_where_the_books_do(hub):
    hub([{"text": text} for text in ["A", "", "A", *map(str, range(12_000))]])
    rows = data.load("wiki", "train")
    assert len(rows) == 11_548 and rows[1] == {"text": "0", "source": "wiki1m"}
    assert len(data.load("wiki", "train", whole=True)) == 12_001


def test_squads_answers_lose_their_offsets(hub):
    row = {"id": "1", "title": "T", "context": "It is 7.", "question": "What?"}
    hub([row | {"answers": {"text": ["7", "is 7"], "answer_start": [6, 3]}}])
    assert data.load("squad", "validation").to_list() == [row | {"answers": ["7", "is 7"]}]


def test_natural_questions_are_split_into_gold_and_distractors(origin):
    gold, other = {"title": "A", "text": "Röntgen"}, {"title": "B", "text": "Curie"}
    row = {"question": "who", "answers": ["Röntgen"]}
    contexts = [other | {"isgold": False, "score": "1.05"}, gold | {"isgold": True}]
    origin(gzip.compress(json.dumps(row | {"ctxs": contexts}).encode()))
    assert data.load("nq-open-oracle", "test")[0] == row | {"gold": gold}
    assert data.load("nq-open-20docs", "test")[0] == row | {"gold": gold, "distractors": [other]}


def test_scifacts_splits_are_configurations_and_its_grades_are_floats(hub):
    asked = hub([{"query-id": "1", "corpus-id": "20", "score": 1.0}])
    assert data.load("scifact", "qrels-test")[0] == {"query-id": "1", "corpus-id": "20", "score": 1}
    assert asked == [("mteb/scifact", "test", {"name": "default"})]
