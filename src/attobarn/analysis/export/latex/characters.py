"""Any text in plain ASCII TeX, which pdfLaTeX and BibTeX read under every class."""

import re
import unicodedata


def _table(pairs: str) -> dict[str, str]:
    return {pair[0]: pair[1:] for pair in pairs.split()}


LETTERS = _table(
    r"""ß\ss ø\o Ø\O ł\l Ł\L đ\dj Đ\DJ ð\dh Ð\DH þ\th Þ\TH æ\ae Æ\AE œ\oe Œ\OE ı\i ŋ\ng Ŋ\NG §\S ¶\P
    †\dag ‡\ddag £\pounds €\texteuro ©\textcopyright ®\textregistered ™\texttrademark …\ldots
    °\textdegree ‰\textperthousand •\textbullet «\guillemotleft »\guillemotright „\quotedblbase
    ‚\quotesinglbase ¡\textexclamdown ¿\textquestiondown –\textendash —\textemdash ‐- ‑-
    ‘\textquoteleft ’\textquoteright “\textquotedblleft ”\textquotedblright ⁄/"""
)
SYMBOLS = _table(
    r"""α\alpha β\beta γ\gamma δ\delta ε\varepsilon ϵ\epsilon ζ\zeta η\eta θ\theta ϑ\vartheta ι\iota
    κ\kappa λ\lambda μ\mu µ\mu ν\nu ξ\xi οo π\pi ϖ\varpi ρ\rho ϱ\varrho σ\sigma ς\varsigma τ\tau
    υ\upsilon φ\varphi ϕ\phi χ\chi ψ\psi ω\omega Γ\Gamma Δ\Delta ∆\Delta Θ\Theta Λ\Lambda Ξ\Xi Π\Pi
    Σ\Sigma Υ\Upsilon ϒ\Upsilon Φ\Phi Ψ\Psi Ω\Omega ΑA ΒB ΕE ΖZ ΗH ΙI ΚK ΜM ΝN ΟO ΡP ΤT ΧX
    ±\pm ∓\mp ×\times ÷\div −- ·\cdot ⋅\cdot ∗\ast ∘\circ ⊕\oplus ⊗\otimes ≤\leq ≥\geq ≠\neq
    ≈\approx ≃\simeq ≅\cong ∼\sim ≡\equiv ∝\propto ≪\ll ≫\gg ≲\lesssim ≳\gtrsim ⩽\leqslant
    ⩾\geqslant →\rightarrow ←\leftarrow ↔\leftrightarrow ⇒\Rightarrow ⇐\Leftarrow ⇔\Leftrightarrow
    ↑\uparrow ↓\downarrow ↦\mapsto ⟶\longrightarrow √\surd ∞\infty ∂\partial ∇\nabla ∑\sum ∏\prod
    ∫\int ∈\in ∉\notin ⊂\subset ⊃\supset ⊆\subseteq ∩\cap ∪\cup ∅\emptyset ∧\wedge ∨\vee ¬\neg
    ∀\forall ∃\exists ⊥\perp ∥\parallel ∣\mid ⟨\langle ⟩\rangle ℓ\ell ℏ\hbar ħ\hbar ℒ\mathcal{L}
    ℬ\mathcal{B} ℝ\mathbb{R} ′' ″'' ⋯\cdots ✓\checkmark □\square ↪\hookrightarrow"""
)
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0326\u0327\u0328",
        "`'^~=u.\"rHvdcck",
        strict=True,
    )
)
_SPECIAL = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "[": "{[}",
    "]": "{]}",
}
_CLUSTER = re.compile(r"(?:[A-Za-z]|[^\x00-\x7f])[\u0300-\u036f]+|[^\n -~]")


def _spelled(cluster: str) -> str:
    """One character with its accents. What no font of TeX has is named by its code."""
    base, *accents = list(unicodedata.normalize("NFD", cluster))
    if cluster in SYMBOLS:
        return rf"\ensuremath{{{SYMBOLS[cluster]}}}"
    if cluster in LETTERS:
        return f"{{{LETTERS[cluster]}}}"
    if cluster.isspace() or unicodedata.category(base) == "Cf":
        return {"\u00a0": "~"}.get(cluster, " " if cluster.isspace() else "")
    if accents and all(accent in _ACCENTS for accent in accents):
        letter = in_ascii(base)
        for accent in accents:
            letter = f"\\{_ACCENTS[accent]}{{{letter}}}"
        return f"{{{letter}}}"
    if (plainer := unicodedata.normalize("NFKC", cluster)) != cluster:
        kind = unicodedata.decomposition(base).partition(" ")[0]
        command = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}.get(kind, "")
        return f"{command}{{{text(plainer)}}}"
    return "{[}" + " ".join(f"U+{ord(character):04X}" for character in cluster) + "{]}"


def in_ascii(latex: str) -> str:
    """LaTeX's text, with each character beyond ASCII spelled as a command."""
    return _CLUSTER.sub(lambda found: _spelled(unicodedata.normalize("NFC", found[0])), latex)


def escaped(plain: str) -> str:
    return "".join(_SPECIAL.get(character, character) for character in plain)


def text(plain: str) -> str:
    """Any text as LaTeX that prints it and does nothing else."""
    return in_ascii(escaped(re.sub(r"[ \t\r\n]+", " ", plain)))
