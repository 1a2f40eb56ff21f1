//! Makes workbooks for tests.

use crate::formats::sample::zip;

/// The styles 1 to 4 are a date, a date with a time, a time of day and a postal code.
const STYLES: &str = r#"<styleSheet><numFmts><numFmt numFmtId="164" formatCode="00000"/></numFmts>
    <cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="22"/><xf numFmtId="21"/>
    <xf numFmtId="164"/></cellXfs></styleSheet>"#;

/// Each sheet's rows, whose cells are `'text`, `NUMBER`, `NUMBER/STYLE`, a formula's `=RESULT` or
/// nothing.
pub fn workbook(sheets: &[(&str, &[&[&str]])]) -> Vec<u8> {
    let cell = |place: String, cell: &str| match (cell.split_at_checked(1), cell.split_once('/')) {
        (None, _) => String::new(),
        (Some(("'", text)), _) => {
            format!(r#"<c r="{place}" t="inlineStr"><is><t>{text}</t></is></c>"#)
        }
        (Some(("=", result)), _) => format!(r#"<c r="{place}"><f>A2*2</f><v>{result}</v></c>"#),
        (_, Some((number, style))) => format!(r#"<c r="{place}" s="{style}"><v>{number}</v></c>"#),
        _ => format!(r#"<c r="{place}"><v>{cell}</v></c>"#),
    };
    let mut listed = String::new();
    let mut links = String::new();
    let mut parts = Vec::new();
    for (id, (name, rows)) in sheets.iter().enumerate() {
        let row = |(cells, row): (&&[&str], usize)| {
            let cells =
                cells.iter().zip('A'..).map(|(it, column)| cell(format!("{column}{row}"), it));
            format!(r#"<row r="{row}">{}</row>"#, cells.collect::<String>())
        };
        let rows: String =
            rows.iter().zip(1..).filter(|(cells, _)| !cells.is_empty()).map(row).collect();
        parts.push((
            format!("xl/worksheets/{id}.xml"),
            format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        ));
        listed += &format!(r#"<sheet name="{name}" sheetId="{id}" r:id="s{id}"/>"#);
        links += &format!(
            r#"<Relationship Id="s{id}" Type="{KINDS}/worksheet" Target="worksheets/{id}.xml"/>"#
        );
    }
    let root =
        format!(r#"<Relationship Id="w" Type="{KINDS}/officeDocument" Target="xl/workbook.xml"/>"#);
    parts.extend([
        ("_rels/.rels".into(), format!("<Relationships>{root}</Relationships>")),
        (
            "xl/workbook.xml".into(),
            format!(
                r#"<workbook><sheets>{listed}</sheets><calcPr fullCalcOnLoad="1"/></workbook>"#
            ),
        ),
        ("xl/_rels/workbook.xml.rels".into(), format!("<Relationships>{links}</Relationships>")),
        ("xl/styles.xml".into(), STYLES.into()),
    ]);
    zip(&parts.iter().map(|(name, xml)| (name.as_str(), xml.as_bytes())).collect::<Vec<_>>())
}

const KINDS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
