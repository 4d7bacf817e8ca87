"""The keys of Delphes', Pythia's and MadGraph's cards, linked to the code that reads them."""

import pytest

from attobarn.index.languages.cards import settings

FILES = {
    "cards/cms.tcl": """
        set MaxEvents 100
        module Isolation MuonIsolation {
          # set PTMin 9 {
          set PTMin 0.5
          set Formula { (pt > 1) * 0.9 +
                        (pt <= 1) * 0.1 }
          foreach eta {1 2} { add Bins $eta }
          source parts/cone.tcl
          set PTMim 2
        }
        module Finder Jets { set PTMin 20 }
        """,
    "cards/parts/cone.tcl": "set Cone 0.4",
    "modules/Isolation.cc": """
        void Isolation::Init() {
          // GetDouble("PTMin", 1);
          fMin = GetDouble("PTMin", 0.1);
          fCone = GetDouble(
            "Cone", 0.5);
          fUnset = GetBool("Unset", false);
        }
        """,
    "modules/Finder.cc": 'void Finder::Init() { GetDouble("PTMin", 10); }',
    "main.cc": """
        int main() { reader->GetInt("::MaxEvents", 0);
          pythia.readString("Beams:eCM = 91");
          e = settings.parm("Beams:eCM");
          id = settings.mode("Beams:" + which); }
        """,
    "main.cmnd": "! Beams:eCM = 1\nbeams:ecm = 13600. ! GeV\n/*\nBeams:eCM = 2\n*/\n25:m0 125\n"
    "Onia:gg(3S1)[3S1(1)]g = on",
    "xmldoc/Beams.xml": '<p>\n<parm name="Beams:eCM"\n default="14000." min="10.">',
    "Cards/run_card.dat": "# 1 = ptj\n 20.0 = ptj ! GeV\n {6: 100} = pt_min_pdg\n",
    "Cards/param_card.dat": "Block MASS\n 6 1.73e+02 # MT\nDECAY 6 1.5 # WT\n 1.0 2 5 24\n",
    "Cards/madspin_card.dat": "set max_weight_ps_point 400 # points\nlaunch\n",
    "banner.py": "class RunCard:\n  def setup(self):\n    self.add_param('ptj', 10.0)\n",
}


@pytest.fixture(params=["\n", "\r\n"])
def ask(indexed, tree, request):
    for path in (each for each in tree.write(FILES).root.rglob("*") if each.is_file()):
        path.write_bytes(path.read_text().replace("\n", request.param).encode("utf-8-sig"))
    tools = indexed({})

    def short(key):
        return {
            each["key"]: (
                [(place["line"], place["value"]) for place in each["set_at"]],
                [(place["scope"], place["line"]) for place in each["read_by"]],
            )
            for each in tools.card_keys(key)
        }

    short.tools = tools
    return short


def test_a_delphes_key_is_read_by_its_own_module(ask):
    assert ask("ptmin") == {
        "Finder/PTMin": ([(11, "20")], [("Finder::Init", 1)]),
        "Isolation/PTMin": ([(4, "0.5")], [("Isolation::Init", 3)]),
    }
    assert ask("Isolation") == {
        "Isolation/Bins": ([(7, "$eta")], []),
        "Isolation/Cone": ([(1, "0.4")], [("Isolation::Init", 5)]),
        "Isolation/Formula": ([(5, "{ (pt > 1) * 0.9 + (pt <= 1) * 0.1 }")], []),
        "Isolation/PTMim": ([(9, "2")], []),
        "Isolation/PTMin": ([(4, "0.5")], [("Isolation::Init", 3)]),
        "Isolation/Unset": ([], [("Isolation::Init", 6)]),
    }
    assert ask("MuonIsolation::PTMin") == ask("Isolation/PTMin") != {}
    assert ask("MaxEvents") == {"MaxEvents": ([(1, "100")], [("main", 1)])}
    assert "misspelt" in ask.tools.card_keys("PTMim")[0]["note"]
    assert "did you mean 'PTMin'" in ask.tools.card_keys("PTMinn").hint


def test_pythia_and_madgraph_keys(ask):
    assert ask("Beams:eCM") == {"beams:ecm": ([(2, "13600."), (2, "14000.")], [("main", 3)])}
    assert [each["line"] for each in ask.tools.card_keys("Beams")[0]["possible_readers"]] == [4]
    assert ask("25:m0") == {"25:m0": ([(6, "125")], [])}
    assert ask("Onia:gg(3S1)[3S1(1)]g") == {"Onia:gg(3S1)[3S1(1)]g": ([(7, "on")], [])}
    assert ask("ptj") == {"ptj": ([(2, "20.0")], [("banner.RunCard.setup", 3)])}
    assert ask("mass/6") == {"mass/MT": ([(2, "1.73e+02")], [])}
    assert ask.tools.config_keys(prefix="ptj") == ask.tools.card_keys("ptj")
    groups = {g["group"]: g["keys"] for g in ask.tools.card_keys() if g["program"] == "madgraph"}
    assert groups == {
        "": ["max_weight_ps_point", "pt_min_pdg", "ptj"],
        "decay": ["WT"],
        "mass": ["MT"],
    }


@pytest.mark.parametrize(
    ("name", "text", "key"),
    [
        ("param_card.dat", "BLOCK\tMASS\n\t6\t173\t# MT\n", "MT"),
        ("spectrum.slha", " Block mass\n 6 173 # MT\n", "MT"),
        ("widths.slha", "DECAY 6 173 # WT\n", "WT"),
        ("madspin_card.dat", "set\tseed\t173\n", "seed"),
    ],
)
def test_a_card_may_have_tabs_indents_or_only_decays(name, text, key):
    assert [(each.key, each.value) for each in settings(name, text)] == [(key, "173")]
