import pytest

from attobarn.index.languages import scan


def definitions(text, name="x.cc"):
    return [
        f"{s.kind} {'::'.join(filter(None, (s.scope, s.name)))}"
        for s in scan(name, text.encode()).symbols
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("bool Pythia::init() { return true; }", ["function Pythia::init"]),
        ("A::A(int n) : x{n}, y(2) { go(); } A::~A() {}", ["function A::A", "function A::~A"]),
        ("int f(int); int f(double x) { return 1; }", ["prototype f", "function f"]),
        ("template <class T, int N = 3> T Box<T, N>::get() const { }", ["function Box::get"]),
        ("template <> struct Box<int> { int n; };", ["struct Box", "member Box::n"]),
        ("class DLL_EXPORT Jet final : public P { };", ["class Jet"]),
        ('class __attribute__((visibility("default"))) Jet { };', ["class Jet"]),
        ("API_EXPORT std::vector<int> ids(int n) { }", ["function ids"]),
        ('template <class T> DEPRECATED("why") T old(T x) { }', ["function old"]),
        ("double DOT(int a) const { }", ["function DOT"]),
        ("Vec4 operator+(Vec4 a, Vec4 b) { }", ["function operator+"]),
        ("double A::operator()(int i) { }", ["function A::operator()"]),
        ("A::operator bool() const { }", ["function A::operator bool"]),
        ("auto f(int x) -> decltype(x) { }", ["function f"]),
        (
            "namespace a::b { int n = 1, m; }",
            ["namespace a::b", "variable a::b::n", "variable a::b::m"],
        ),
        ('extern "C" { void pyinit_(char*); extern int n; }', ["prototype pyinit_"]),
        ("enum class E { a = 1, b };", ["enum E", "enumerator E::a", "enumerator E::b"]),
        ("typedef struct { int n; } Pair;", ["member Pair::n", "typedef Pair"]),
        (
            "typedef void (*Hook)(int); using Ids = std::vector<int>;",
            ["typedef Hook", "typedef Ids"],
        ),
        ("#define SQ(x) \\\n ((x) * (x))\nint f() { }", ["macro SQ", "function f"]),
        ("int old(a, b) int a, b; { }", ["function old"]),
        ("class Later; struct A { friend class B; };", ["struct A"]),
        ("// int a() {\n/* int b() { */ int c() { s = \"}\"; t = '}'; }", ["function c"]),
        (
            'int a() { s = R"x(})" int b() {)x"; n = 1\'000; } int c() { }',
            ["function a", "function c"],
        ),
        ("#if 0\nint a() {}\n#else\nint b() {}\n#endif", ["function b"]),
        (
            "#ifdef X\nint a(int n) {\n#else\nint a() {\n#endif\n}\nint b() {}",
            ["function a", "function b"],
        ),
    ],
)
def test_definitions(text, expected):
    assert definitions(text) == expected


def test_a_class_has_its_bases_comment_and_signatures():
    text = """
// A cross section.
class Sigma2 : public Sigma, private virtual util::Base<int, 2> {
public:
  // In millibarn.
  virtual double sigmaHat(int id = 0,  // the flavour
                          bool all = true) const;
};"""
    cls, method = scan("x.h", text.encode()).symbols
    assert (cls.line, cls.doc, cls.bases) == (3, "A cross section.", ("Sigma", "util::Base"))
    assert (method.line, method.doc) == (6, "In millibarn.")
    assert method.signature == "virtual double sigmaHat(int id = 0, bool all = true) const"


def test_calls_are_counted_and_keywords_and_declarations_are_none():
    text = """void run(Event& event) {
  Vec4 p(1, 2);
  if (p.pT() > sizeof(int)) for (;;) ptr->next<int>();
  A::make(event.size(), event.size()); get().size();
}"""
    found = scan("x.cc", text.encode())
    calls = {call.callee: (call.lines[0], len(call.lines)) for call in found.calls}
    assert calls == {
        "Vec4": (2, 1),
        "Vec4|p.pT": (3, 1),
        "ptr.next": (3, 1),
        "A::make": (4, 1),
        "Event|event.size": (4, 2),
        "get": (4, 1),
        "get().size": (4, 1),
    }
