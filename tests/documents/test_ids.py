from pathlib import Path

import betahat as bh


def test_ids_in_files_stay_as_they_are_written(command):
    Path("d.csv").write_text("part,text\n1.1,red apples\n1.10,green pears\n")
    Path("more.csv").write_text("part,text\n1.100,ripe plums\n")
    Path("q.csv").write_text("topic,text\n2.1,apples\n2.10,pears\n")
    Path("j.csv").write_text("topic,part,gain\n2.1,1.1,0.5\n2.10,1.10,1.5\n")
    index = bh.text.index("d.csv", id="part", language="en").add("more.csv")
    assert index.search("pears plums")["part"].sort().to_list() == ["1.10", "1.100"]
    assert index.evaluate("q.csv", "j.csv").glance()["map"] == 1
    command("text index d.csv --id part --save i.bh")
    assert '"map": 1.0' in command("text evaluate i.bh q.csv j.csv --json")[1]
