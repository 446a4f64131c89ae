"""scripts/compare_programs.py: its list, its time limits and its summary."""
import tempfile
import unittest
from pathlib import Path

from programs.capture import Capture, JournalReader
from programs.program import Program, own_check, read_programs
from programs.summary import summarise
from programs.trial import Row


class Programs(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def test_list(self) -> None:
        path = self.folder / 'list'
        path.write_text('# a comment\n\nblur\tbin/blur 512 "a b.png"\n')
        self.assertEqual(read_programs(path), [Program('blur', self.folder / 'bin/blur', ('512', 'a b.png'))])
        for text in ('blur\n', '../blur main\n', 'blur main\nblur other\n'):
            path.write_text(text)
            self.assertRaisesRegex(ValueError, r'list:\d', read_programs, path)

    def test_own_check(self) -> None:
        shell = Path('/bin/sh')
        for script, outcome in (('echo PASS', 'passes'), ('echo PASS; echo Test FAILED', 'fails'),
                                ('echo PASS; exit 1', 'fails'), ('echo passes: 3', 'says nothing')):
            program = Program('script', shell, ('-c', script))
            self.assertEqual(own_check(program, shell, self.folder / 'log', 60), outcome)
        endless = Program('script', shell, ('-c', 'echo PASS; exec sleep 600'))
        self.assertEqual(own_check(endless, shell, self.folder / 'log', 0.1), 'does not finish')

    def test_journal_is_read_in_whole_lines(self) -> None:
        path = self.folder / 'journal'
        reader = JournalReader(path, {'a', 'b'})
        for text, unseen in (('{"kernel": "a", "has_dynamic_shared": true}\n', {'a', 'b'}),
                             ('{"kernel": "a", "grid": [1, 1, 1]}\n{"ker', {'b'}),
                             ('nel": "b", "skipped": "large"}\n', set())):
            with open(path, 'a') as journal:
                journal.write(text)
            reader.has_all_kernels()
            self.assertEqual(reader.unseen, unseen)

    def test_options_cover_every_launch(self) -> None:
        launches = [{'block': [16, 16, 1], 'shared_bytes': 0}, {'block': [64, 1, 1], 'shared_bytes': 512}]
        capture = Capture(self.folder, {'a': launches}, {'b': 'large'}, timed_out=False)
        self.assertEqual(capture.launch_options('a'), ['--block', '256', '--dynamic-shared', '512'])
        self.assertEqual(capture.launch_options('b'), ['--block', '256'])

    def test_a_program_counts_by_its_longest_kernel(self) -> None:
        rows = [Row('one', 'time', 'plain', 'long', 'same', 9.0, 4.0),
                Row('one', 'time', 'plain', 'short', 'same', 1.0, 0.5),
                Row('two', 'time', 'plain', '*', 'unchanged', speed_up=1),
                Row('three', 'time', 'plain', 'timed', 'unchanged', 1.0, 1),
                Row('three', 'time', 'plain', 'wrong', 'different')]
        text = '\n'.join(summarise(rows, ['one', 'two', 'three']))
        self.assertIn('longest kernel (2): geometric mean 2.000x, worst 1.000x (two', text)
        self.assertIn('changed kernels (2): geometric mean 1.414x, worst 0.500x (one, short)', text)
        self.assertIn('three, plain, wrong: different', text)
        self.assertIn('not timed: three\n', text)
