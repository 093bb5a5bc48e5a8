use std::io::Write;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::Value;
use crate::doubt::Use;
use effortlab_doubt::DoubtName;

const CLEAN: &str =
    "name,age,score,zip\nZoë,34,1234.5,06037\n\"Cy, Jr.\",51,-0.25,10001\nBo,28,,94110\n";

fn load(content: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Table, String> {
    let loaded = read(Bytes::copy_from_slice(content.as_ref()), options);
    loaded
        .map(|(table, _)| table)
        .map_err(|error| error.to_string())
}

fn guess(content: impl AsRef<[u8]>) -> Result<Table, String> {
    load(content, &ReadOptions::default())
}

fn with(change: impl FnOnce(&mut ReadOptions)) -> ReadOptions {
    let mut options = ReadOptions::default();
    change(&mut options);
    options
}

fn clean() -> Table {
    Table::new([
        ("name", Column::texts(["Zoë", "Cy, Jr.", "Bo"].map(Some))),
        ("age", Column::ints([34, 51, 28])),
        ("score", Column::floats([Some(1234.5), Some(-0.25), None])),
        ("zip", Column::texts(["06037", "10001", "94110"].map(Some))),
    ])
    .unwrap()
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(content).unwrap();
    packer.finish().unwrap()
}

fn zip(members: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, content) in members {
        archive
            .start_file(*name, zip::write::SimpleFileOptions::default())
            .unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!(
        "{}/../../tests/fixtures/formats/{name}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

const FIXTURES: [&str; 10] = [
    "snappy.parquet",
    "gzip.parquet",
    "zstd.parquet",
    "brotli.parquet",
    "lz4.parquet",
    "file.arrow",
    "stream.arrow",
    "plain.xlsx",
    "titled.xlsx",
    "lines.jsonl",
];

#[test]
fn ordinary_text_gives_the_clean_table() {
    let (header, rows) = CLEAN.split_once('\n').unwrap();
    for text in [
        CLEAN.to_owned(),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace('\n', "\n\n , ,,\n"),
        CLEAN.replace("ë", "e\u{308}").replace(", Jr", ",\u{a0}Jr"),
        CLEAN.replace(",,", ",NA,").replace("34,", "34.0,").replace("-0.25", "\u{2212}2.5e-1"),
        CLEAN.replace(",,", ",?,").replace("1234.5", "\"1,234.5\""),
        format!("\u{feff}{}", CLEAN.trim_end()),
        format!("Applicants\n\n{CLEAN}"),
        format!("Applicants,,,\nExported,2024,,\n,,,\n{CLEAN}"),
        format!(",person,,place\n{CLEAN}"),
        format!("X1,X2,X3,X4\n{CLEAN}"),
        format!("sep=,\n{CLEAN}"),
        "# Made up\nname age score zip\nZoë 34 1234.5 06037\n\"Cy, Jr.\" 51 -.25 10001\nBo 28 NA 94110\n".to_owned(),
        r#"[{"name": " Zoë", "age": "34", "score": 1234.5, "zip": "06037"},
            {"zip": "10001", "name": "Cy, Jr.", "age": 51, "score": -0.25},
            {"name": "Bo", "age": 28, "score": NaN, "zip": "94110"}]"#.to_owned(),
        format!("{header}\n{}", rows.replacen("Bo", &format!("{header}\nBo"), 1)),
        format!("\u{feff}{}", CLEAN.replacen("Bo", &format!("\u{feff}{header}\nBo"), 1)),
        "name;age;score;zip\nZoë;34;1.234,5;06037\nCy, Jr.;51;-0,25;10001\nBo;28;;94110\n".to_owned(),
        "name\tage\tscore\tzip\nZoë\t34\t1234.5\t06037\nCy, Jr.\t51\t-0.25\t10001\nBo\t28\t\t94110\n".to_owned(),
        " name   age  score zip\n Zoë  34 1234.5 06037\n\"Cy, Jr.\" 51 -.25\t10001 \nBo 28 NA 94110\n".to_owned(),
        "name , age, score ,zip\n Zoë , \"34\" ,1234.5, 06037\n \"Cy, Jr.\",51,-0.25,\"10001\"\nBo,28, ,94110\n".to_owned(),
    ] {
        assert_eq!(guess(&text), Ok(clean()), "{text}");
    }
}

#[test]
fn every_encoding_container_and_format_gives_the_clean_table() {
    let utf_16 = |order: fn(u16) -> [u8; 2], mark: &str| {
        format!("{mark}{CLEAN}")
            .encode_utf16()
            .flat_map(order)
            .collect::<Vec<u8>>()
    };
    let packed = [
        utf_16(u16::to_le_bytes, "\u{feff}"),
        utf_16(u16::to_be_bytes, "\u{feff}"),
        gzip(CLEAN.as_bytes()),
        gzip(&fixture("lines.jsonl")),
        zip(&[
            ("README.txt", "Hello"),
            ("data/people.csv", CLEAN),
            ("__MACOSX/._people.csv", ""),
        ]),
    ];
    for (index, content) in packed.into_iter().chain(FIXTURES.map(fixture)).enumerate() {
        assert_eq!(guess(content), Ok(clean()), "file {index}");
    }
}

#[test]
fn arrow_types_come_down_to_ours() {
    let table = guess(fixture("types.parquet")).unwrap();
    let first: Vec<String> = table
        .columns()
        .map(|(name, column)| format!("{name}={}", column.value(0)))
        .collect();
    let expected = [
        "small=-3",
        "huge=18446744073709551615",
        "half=0.5",
        "money=12.34",
        "day=2024-01-31",
        "moment=2024-01-31 08:30:00Z",
        "wait=90",
        "kind=b",
        "old=text",
        "list=[1,2]",
        "point.x=7",
    ];
    assert_eq!(first, expected);
    assert!(table.columns().all(|(_, column)| column.value(1).is_null()));
}

#[test]
fn an_ambiguous_file_names_the_setting_that_settles_it() {
    let cases: [(&str, &str, ReadOptions, Value); 8] = [
        (
            "a;b\nx;1.234\ny;2.500\n",
            "`decimal",
            with(|o| o.decimal = Some(Decimal::Comma)),
            1234.into(),
        ),
        (
            "a,b\nx,\"1,234\"\ny,2\n",
            "`decimal",
            with(|o| o.decimal = Some(Decimal::Point)),
            1234.into(),
        ),
        (
            "a,b\n0.5,\"1,2\"\n1.5,3\n",
            "`types",
            with(|o| o.types = [("b".into(), ReadAs::Text)].into()),
            "1,2".into(),
        ),
        (
            "a,b\ncm,kg\n1,2\n3,4\n",
            "`skip_after_header: 1`",
            with(|o| o.skip_after_header = Some(1)),
            2.into(),
        ),
        (
            "land,2020\nx,5\ny,6\n",
            "`header: true`",
            with(|o| o.header = Some(true)),
            5.into(),
        ),
        (
            "a,b\nx,1\ny,2\nTotal,3\n",
            "`footer: 1`",
            with(|o| o.footer = Some(1)),
            1.into(),
        ),
        (
            "a,c;b\nx,y;z\n",
            "`delimiter`",
            with(|o| o.delimiter = Some(Delimiter::Semicolon)),
            "z".into(),
        ),
        (
            "a,b\n1\n2,3\n4,5\n",
            "`fill_short_rows: true`",
            with(|o| o.fill_short_rows = true),
            Value::Null,
        ),
    ];
    for (text, setting, options, cell) in cases {
        let doubt = |table: Table| table.any_doubt().unwrap().cure;
        let message = guess(text).map_or_else(|error| error, doubt);
        assert!(message.contains(setting), "{text}: {message}");
        assert_eq!(
            load(text, &options)
                .unwrap()
                .columns()
                .nth(1)
                .unwrap()
                .1
                .value(0),
            cell,
            "{text}"
        );
    }
}

#[test]
fn text_that_is_not_utf_8_and_has_no_mark_is_read_once_the_message_is_followed() {
    let utf_16 = |order: fn(u16) -> [u8; 2]| CLEAN.encode_utf16().flat_map(order).collect();
    let files: [(Vec<u8>, &str); 3] = [
        (utf_16(u16::to_le_bytes), "utf-16le"),
        (utf_16(u16::to_be_bytes), "utf-16be"),
        (
            encoding_rs::WINDOWS_1252.encode(CLEAN).0.into(),
            "windows-1252",
        ),
    ];
    for (content, name) in files {
        let message = guess(content.clone()).unwrap_err();
        assert!(
            message.contains(&format!("`encoding: {name}`")),
            "{message}"
        );
        let options = ReadOptions {
            encoding: Some(name.into()),
            ..ReadOptions::default()
        };
        assert_eq!(read(content.into(), &options).unwrap().0, clean());
    }
}

#[test]
fn a_faulty_file_is_refused_with_its_place() {
    let russian = encoding_rs::WINDOWS_1251
        .encode("a,b\n1,Москва\n")
        .0
        .into_owned();
    let cases: [(&[u8], &str); 12] = [
        (b"", "holds no rows"),
        (b"a,b\r\n1,2\r\n3,4,5\r\n6,7\r\n", "line 3 has 3 cells"),
        (b"a,b\n1,\"open\n2,x\n", "line 2: a cell opens with a quote"),
        (b"a,b\n1,2,5\n3,4,5\n", "line 1 has 2 cells"),
        (b"x\n1,5\n2,5\n", "line 1 has 1 cells"),
        (
            b"a,b\n1,caf\xc3\xa9\n2,caf\xe9\n",
            "line 3 is not valid UTF-8",
        ),
        (&russian, "`encoding: windows-1251` if it says \"Москва\""),
        (b"{\"a\":1}\n{\"a\":\n", "line 3"),
        (b"{\"a\":1,\"a\":2}\n", "the key `a` twice"),
        (b"<!DOCTYPE html><html>", "a web page"),
        (
            &zip(&[("a.csv", CLEAN), ("b.csv", CLEAN)]),
            "`a.csv`, `b.csv`); name one with `member`",
        ),
        (&fixture("two-sheets.xlsx"), "name one with `sheet`"),
    ];
    for (content, cause) in cases {
        let message = guess(content).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(
        load(
            fixture("two-sheets.xlsx"),
            &with(|o| o.sheet = Some("people".into()))
        ),
        Ok(clean())
    );
}

#[test]
fn a_file_without_a_header_loses_no_row() {
    let text = "|notes\n25, Private, low\n38, Private, high\n28, State, low\n";
    assert_eq!(
        guess(text).unwrap().column("column_1").unwrap(),
        &Column::ints([25, 38, 28])
    );
    let named = with(|o| o.columns = Some(["age", "work", "pay"].map(String::from).into()));
    assert_eq!(load(text, &named).unwrap().rows(), 3);
    assert_eq!(load("age,work,pay\n1,a,b\n", &named).unwrap().rows(), 1);
    assert!(
        load("years,job,wage\n1,a,b\n", &named)
            .unwrap_err()
            .contains("`header: true`")
    );
}

#[test]
fn a_formula_without_a_saved_value_is_reported() {
    let (table, _) = read(fixture("formula.xlsx").into(), &ReadOptions::default()).unwrap();
    assert_eq!(table.column("twice").unwrap().missing(), 1);
    assert_eq!(table.any_doubt().unwrap().name, DoubtName::UnsavedFormulas);
}

#[test]
fn an_odd_first_row_is_still_data() {
    let table = guess(",name,age\n0,Bo,unknown\n1,Cy,30\n2,Di,40\n").unwrap();
    assert_eq!(table.column("name").unwrap().text(0), Some("Bo"));
    let table = guess(r#"{"a": "\"NaN\\", "b": NaN}"#).unwrap();
    assert_eq!(table.column("a").unwrap().text(0), Some(r#""NaN\"#));
}

#[test]
fn columns_get_names_of_their_own_and_can_be_selected() {
    let text = ",a,a,a_2\n0,1,2,3\n";
    assert_eq!(
        guess(text).unwrap().names().collect::<Vec<_>>(),
        ["column_1", "a", "a_3", "a_2"]
    );
    let select = with(|o| o.select = Some(vec!["zip".into(), "age".into()]));
    for content in [
        CLEAN.into(),
        fixture("zstd.parquet"),
        fixture("file.arrow"),
        fixture("lines.jsonl"),
    ] {
        let table = load(content, &select).unwrap();
        assert!(
            table.columns().eq(clean()
                .columns()
                .filter(|(name, _)| ["age", "zip"].contains(name)))
        );
    }
}

#[test]
fn guesses_are_reported_and_can_be_overruled() {
    let text = "land,n,id\nNA,-999.0,12345678901234567890\nDE,5,1\nFR,#DIV/0!,2\n";
    let (table, diagnostics) = read(text.into(), &ReadOptions::default()).unwrap();
    assert!(
        diagnostics
            .notes
            .contains(&("`NA` read as missing in".into(), "land".into()))
    );
    let doubt = table.doubt([("n", Use::Number)]).unwrap();
    assert!(doubt.message.contains("because of `#DIV/0!`"));
    assert_eq!(
        table.column("id").unwrap().text(0),
        Some("12345678901234567890")
    );
    let table = load(
        text,
        &with(|o| o.missing = Some(vec!["-999".into(), "#DIV/0!".into()])),
    )
    .unwrap();
    assert_eq!(table.column("land").unwrap().text(0), Some("NA"));
    assert_eq!(
        table.column("n").unwrap(),
        &Column::ints([None, Some(5), None])
    );
    let padded = load(
        CLEAN,
        &with(|o| o.types = [("zip".into(), ReadAs::Number)].into()),
    )
    .unwrap();
    assert_eq!(padded.column("zip").unwrap().value(0), Value::Int(6037));
}

#[test]
fn limits_refuse_before_memory_runs_out() {
    let small = with(|o| o.max_bytes = Some(40));
    for content in [gzip(CLEAN.as_bytes()), zip(&[("a.csv", CLEAN)])]
        .into_iter()
        .chain(FIXTURES.map(fixture))
    {
        assert!(
            load(content, &small)
                .unwrap_err()
                .contains("more than 40 bytes")
        );
    }
    let wide = format!(
        "{}a\n{}1\n",
        "a,".repeat(MAX_COLUMNS),
        "1,".repeat(MAX_COLUMNS)
    );
    assert!(guess(wide).unwrap_err().contains("16385 columns"));
    let endless = format!("a,b\n1,2\n3,4{}5\n6,7\n", ",".repeat(1 << 21));
    assert!(guess(endless).unwrap_err().contains("line 3 has"));
    let sparse = format!("{}a\n{}", "a,".repeat(9999), "1\n".repeat(10_000));
    assert!(
        load(sparse, &with(|o| o.fill_short_rows = true))
            .unwrap_err()
            .contains("`max_bytes`")
    );
}

#[test]
fn a_damaged_stata_file_causes_no_panic_and_a_cut_one_is_refused() {
    for name in ["114", "117", "118", "labels"] {
        let whole = fixture(&format!("exports/{name}.dta"));
        for place in 0..whole.len() {
            let mut content = whole.clone();
            content[place] ^= 0xf0;
            let _ = guess(content);
            if place >= 12 {
                assert!(guess(&whole[..place]).is_err(), "{name}, cut at {place}");
            }
        }
    }
}

fn cell() -> impl Strategy<Value = String> {
    prop_oneof![
        4 => (-50..50_i32).prop_map(|whole| whole.to_string()),
        1 => (-5.0..5.0_f64).prop_map(|number| number.to_string()),
        1 => Just(String::new()),
        1 => "[a-cé][a-c ,;\"\n]{0,6}[a-c\"]",
    ]
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

    #[test]
    fn what_a_csv_writer_wrote_is_read_back_at_any_block_size(
        rows in prop::collection::vec([cell(), cell()], 1..30),
        block_bytes in 1..200_usize,
    ) {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(["id", "a", "b"]).unwrap();
        for (id, [a, b]) in rows.iter().enumerate() {
            writer.write_record([&id.to_string(), a, b]).unwrap();
        }
        let written = String::from_utf8(writer.into_inner().unwrap()).unwrap();
        let options = with(|o| (o.header, o.skip, o.delimiter) = (Some(true), Some(0), Some(Delimiter::Comma)));
        let columns = text::read_in_blocks(&written, &options, block_bytes, &mut Diagnostics::default()).unwrap();
        let table = Table::new(columns).unwrap();
        let whole = load(&written, &options).unwrap();
        prop_assert!(table.columns().zip(whole.columns()).all(|(a, b)| a.0 == b.0 && a.1.values().eq(b.1.values())));
        for (row, cells) in rows.iter().enumerate() {
            let read = ["a", "b"].map(|name| table.column(name).unwrap().value(row).to_string());
            prop_assert_eq!(&read, cells);
        }
    }

    #[test]
    fn no_text_causes_a_panic(text in "[a1-2,;.\"\t \r\n{}:é-]{0,60}", skip in prop::option::of(0..3_usize), footer in prop::option::of(0..3_usize), fill: bool) {
        let _ = load(text, &with(|o| (o.skip, o.footer, o.fill_short_rows) = (skip, footer, fill)));
    }

    #[test]
    fn a_damaged_file_causes_no_panic_and_a_cut_one_is_refused(file in 0..9_usize, place: prop::sample::Index, flip in 1..=255_u8) {
        let mut content = fixture(FIXTURES[file]);
        let place = place.index(content.len());
        // A stream may end after any batch; the other formats have a footer.
        if place > 8 && FIXTURES[file] != "stream.arrow" {
            prop_assert!(guess(&content[..place]).is_err());
        }
        content[place] ^= flip;
        let _ = guess(content);
    }
}
