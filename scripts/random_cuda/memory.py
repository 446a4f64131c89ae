"""Global memory, atomics, textures and surfaces. A thread writes only what it alone owns."""
from random_cuda.writer import Statement, Writer


def neighbours(w: Writer) -> tuple[int, int, list[int]]:
    """An element's bits, a row's length, and the columns to access: mostly all, and mostly in order."""
    length = w.pick([2, 3, 4, 4, 4, 8])
    columns = list(range(length))
    if w.sometimes(0.3):
        w.chance.shuffle(columns)
    if w.sometimes(0.25):
        columns.remove(w.pick(columns))
    return w.pick([8, 16, 32, 32]), length, columns


def split_loads(w: Writer) -> None:
    width, length, columns = neighbours(w)
    element = f'{w.pick("uui")}{width}'
    base = 'bytes' if width == 8 and w.sometimes(0.6) else '`words,words,vectors`'
    load = w.pick(['*', '*', '*', '*', '__ldg', '__ldcg'])
    with w.block('`,,,if ($c)`'):
        w.write(f'const {element} *row = (const {element} *){base} + `id,id,(id + $i),$v % 4096` * {length};')
        w.write(*(f'$v `+,^`= {load}(row + {column}) * {2 * column + 1}u;' for column in columns))


def pitched_loads(w: Writer) -> None:
    """The pitch is a parameter, which only some launches make a multiple of the row's size."""
    width, length, columns = neighbours(w)
    with w.block():
        w.write(f'const u{width} *row = (const u{width} *)`words,vectors` + id % 4096 * {length}'
                ' + `blockIdx.x % 64,thread,1` * trips`,, * 2`;')
        with w.block('`,,if ((size_t)row % 8 == 0),if ((size_t)row & 4),if (trips % 4 == 0)`'):
            w.write(*(f'$v `+,^`= row[{column}] * {2 * column + 1}u;' for column in columns))


def record_of_halves(w: Writer) -> None:
    """Every other record starts in the middle of a word."""
    half, length = w.pick(['u16', 'u16', 'i16']), w.pick([9, 9, 11, 17])
    columns = list(range(length - w.pick([0, 0, 1])))
    if w.sometimes(0.3):
        w.chance.shuffle(columns)
    with w.block('`,,,if ($c)`'):
        w.write(f'const {half} *row = (const {half} *)words + `id,$v` % 1024 * {length} + `0,1`;')
        w.write(*(f'$v `+,^`= row[{column}] * {2 * column + 1}u;' for column in columns))


def loads_around_a_branch(w: Writer) -> None:
    """The later loads may run less often than the first, or see a store in between."""
    with w.block():
        w.write('const u32 *row = `words + id % 4096 * 4,SLOT(left)`;', '$v += row[0];')
        with w.loop('$v % 3', diverges=True, unroll='1'):
            w.write('$v = $e;', '`,,SLOT(right)[1] = $v;`')
        with w.block('`,,if ($c)`'):
            w.write(*(f'$v ^= row[{column}];' for column in (1, 2, 3)))


def conversion(w: Writer) -> None:
    """Loads and stores of different widths take turns, through pointers that some launches overlap."""
    source, target = w.chance.sample(['left', 'right'], 2)
    wide, narrow = w.pick([8, 16, 32]), w.pick([8, 16, 32])
    with w.block('`,,,if ($c)`'):
        w.write(f'u{wide} *from = (u{wide} *)SLOT({source});',
                f'u{narrow} *to = (u{narrow} *)SLOT({target});')
        step = w.pick([1, 1, 3])
        length = w.pick([4, 8])
        w.write(*(f'to[{column}] = from[{column * step % length}] * 3 + $v;' for column in range(length)))


def beside_a_wide_load(w: Writer) -> None:
    """The wide load proves the alignment of the narrow ones."""
    with w.block():
        w.write('const uint4 *row = vectors + `id * 2,$v % 4096`;', '$v += bits(*row);')
        w.write(*(f'$v ^= ((const u32 *)row)[{column}];' for column in w.chance.sample(range(4, 10), 4)))


def split_stores(w: Writer) -> None:
    """The loads between them may see the stores, when the two pointers overlap."""
    width, length, columns = neighbours(w)
    copies = w.sometimes(0.5)
    with w.block('`,,,if ($c)`'):
        w.write(f'u{width} *to = (u{width} *)SLOT(`left,right`), *from = (u{width} *)SLOT(`left,right`);')
        for column in columns:
            w.write(f'to[{column}] = from[{column}] + $v;' if copies else f'to[{column}] = $x;')
            if w.sometimes(0.15):
                w.write(f'$v += from[{w.index(length)}];')


def loads_between_stores(w: Writer) -> None:
    """Sums in memory, reloads and unrolled copies. With an index that varies, only some lanes overlap."""
    width = w.pick([8, 16, 32, 32, 32])
    target, source = w.pick([('left', 'right'), ('right', 'left'), ('left', 'left'), ('left', 'right')])
    step = w.pick(['*to = *to * 3 + from[@];', 'to[@] = from[@] * 5 + $v;', 'to[@] = from[0] * $v + from[1];',
                   '*to += *from; from[1] ^= *to + $v;', 'if ($c) to[@] = from[@] + 1;',
                   '*to += from[from[@] & 3];'])
    traps = ['$v += to[`0,1,2`];', '$v += ((u8 *)to)[`0,1,3`];', '((u8 *)from)[`0,2`] = $v;',
             'to[$v & 3] = $x;', '$v += *(volatile u32 *)SLOT(right);', '$v += atomicAdd(SLOT(left), $x);',
             '__threadfence_block();']
    with w.block('`,,if ($c),for (u32 turn = 0; turn < trips; turn++)`'):
        w.write(f'u{width} *to = (u{width} *)SLOT({target}) + `0,0,2,($v & 3),(thread % 4)`;',
                f'u{width} *from = (u{width} *)SLOT({source}) + `0,0,4,($v & 3),($i & 3)`;',
                'const int stride = `1,1,trips % 2,$v & 1`;')
        for column in w.pick([range(4), range(4), range(3, -1, -1), range(3)]):
            w.write(step.replace('@', f'{column} * stride'))
            if w.sometimes(0.12):
                w.write_one_of(traps)


def ordered_access(w: Writer) -> None:
    word = '((volatile u32 *)SLOT(`left,right`))[`0,1,2,3`]'
    w.write(f'{word} = $x;', '`,,__threadfence_block();,__threadfence();`', f'$v += {word};')


def generic_pointer(w: Writer) -> None:
    """Accesses through a pointer whose space the compiler cannot see, between stores to shared memory that it
    may or may not point at."""
    w.needs.add('scratch')
    places = ['mine', 'own', 'SLOT(left)', 'SLOT(right)']
    first, second = w.pick(places), w.pick(places)
    with w.block():
        w.write('__align__(16) u32 own[4] = {$v, $v, $k, $x};', *(f'mine[{at}] = $x;' for at in range(4)))
        w.write_one_of([
            f'u32 *far = hide_space({first});', f'u32 *far = hide_space({first});',
            f'u32 *far = (u32 *)((u64)hide_space({first}) + 3 & ~3ull);',
            f'u32 *far = hide_space($c ? {first} : {second});',
            f'u32 *far = hide_space({first}) + ((u64)hide_space(mine) >> 2 & 3);',
            f'u32 *volatile kept = {first}, *far = kept;'])
        for _ in range(w.pick([2, 4, 6])):
            w.write_one_of([f'mine[`0,1,2,3`] = far[{w.index(4)}];', 'mine[`0,1,2,3`] = far[`0,1,2,3`];',
                            f'((`u8,u16,u32` *)far)[{w.index(4)}] = $x;',
                            f'$v += ((`i8,u16,u32` *)far)[{w.index(4)}];'])
        w.write('$v += own[`0,1,2,3`] + mine[0] + 3 * mine[1] + 5 * mine[2] + 7 * mine[3];')


def atomic(w: Writer) -> None:
    """Threads share a counter only through one commutative operation, whose result they do not use."""
    group, operation = w.pick(list(enumerate(['Add', 'Xor', 'Min', 'Max'])))
    w.write_one_of([
        f'atomic{operation}(counters + {256 * group} + (id + $x) % 256, $x);',
        '$v += atomic`Add,Exch,Or,Inc,Max`(SLOT(`left,right`) + `0,1,5`, $x);',
        '$v ^= atomicCAS(SLOT(`left,right`) + `0,2`, $k, $v);',
        '$v += bits(atomic`Add,Exch,Min`((unsigned long long *)(out + id * 8 + 6), as<u64>($v)));',
    ])


def texture(w: Writer) -> None:
    place = 'images.picture, (u8)$v / 256.0f, as<float>($x)'
    w.write_one_of([
        '$v += tex1Dfetch<unsigned>(images.line, `id,$x` % 65536);',
        f'$v ^= bits(tex2D<float4>({place})`,.x,.z`);',
        f'$v += bits(tex2DLod<float4>({place}, 0)`,.y,.w`);',
        '$v ^= bits(tex3D<float4>(images.volume, as<float>($v), (u8)$x / 256.0f, as<float>($x))`,.y`);',
        f'$v += bits(tex2Dgather<float4>({place}, `0,1,3`)`,.x`);',
    ])


def surface(w: Writer) -> None:
    """A kernel need not see its own stores to a surface, so it reads one and writes others."""
    w.needs.add('surfaces')
    w.write_one_of([
        '$v += surf2Dread<unsigned>(images.source, $x % 80 * 4, $v % 80, cudaBoundaryMode`Zero,Clamp`);',
        '`,if ($c) `surf2Dwrite((unsigned)$x, NARROW_TEXEL, cudaBoundaryMode`Trap,Zero`);',
        '`,if ($c) `surf3Dwrite(make_uint4($v, $x, $v, $x), WIDE_TEXEL(0));',
        'surf3Dwrite(make_float4((u8)$v / 256.f, (u8)$x / 256.f, (i16)$v, as<float>($v)), WIDE_TEXEL(0));',
        'surf3Dwrite(make_uint2($x, $v), WIDE_TEXEL(`0,8`), cudaBoundaryModeClamp);',
        'surf3Dwrite((unsigned `char,short`)($v >> $s), WIDE_TEXEL(`0,2,14`));',
    ])


STATEMENTS = [*map(Statement, [split_loads, split_loads, beside_a_wide_load, split_stores, split_stores,
                               pitched_loads, record_of_halves, loads_around_a_branch, conversion,
                               loads_between_stores, loads_between_stores,
                               ordered_access, atomic, texture, surface]),
              # It writes the thread's shared words, so it must not run inside an exchange of them.
              *[Statement(generic_pointer, collective=True)] * 3]
