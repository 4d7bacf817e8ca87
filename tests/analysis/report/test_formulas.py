"""Math on the report's page."""

from types import SimpleNamespace

from markupsafe import Markup

from attobarn.analysis.report.formulas import Formulas
from attobarn.analysis.state.config import make_config

ANALYSIS = SimpleNamespace(config=make_config({"name": "a", "type": "search"}))


def test_math_is_drawn_with_its_links_and_all_else_stays_text(containers, visit, tmp_path):
    math = Formulas(lambda text: text.replace("hunter", "[hidden]"))
    texts = [
        r"The $Z'$ has $\pt > 25\GeV$, and costs $5 or $6.",
        Markup(r'$$\mu &lt; \frac{<a href="#mu">0.9 fb$^{-1}$</a>}{2}$$'),
        r"$\text{</math><img src=x>}$ <b> $\nosuch<i>$ $\href{http://localhost}{x}$ $hunter$",
    ]
    page = math.finish("".join(f"<p>{math(text)}</p>" for text in texts), ANALYSIS)
    (tmp_path / "page.html").write_text(f'<meta charset="utf-8">{page}')
    shown = visit(tmp_path / "page.html").page
    first, _, last = shown.locator("p").all_text_contents()
    assert first.startswith("The Z′ has p") and first.endswith(", and costs $5 or $6.")
    assert shown.locator("math[display=block] mfrac a[href='#mu'] math msup").count() == 1
    assert shown.locator("img, b, i, [href^=http]").count() == 0
    assert r"$\nosuch<i>$" in last and "hunter" not in last
