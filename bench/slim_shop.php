<?php
// A Slim application that renders with Twig. Given $_SERVER['JUDGE'], it logs Excimer's stacks there.
declare(strict_types=1);

if (isset($_SERVER['JUDGE'])) {
    $profiler = new ExcimerProfiler();
    $profiler->setPeriod(0.001);
    $profiler->start();
    register_shutdown_function(function () use ($profiler): void {
        $profiler->stop();
        file_put_contents($_SERVER['JUDGE'], $profiler->getLog()->formatCollapsed(), FILE_APPEND);
    });
}
require 'Slim/autoload.php';
require 'Twig/autoload.php';

class Shop
{
    public static function stock(): array
    {
        for ($items = [], $i = 0; $i < 3000; $i++)
            $items[] = ['name' => "item <$i>", 'price' => $i * 7919 % 1000];
        return $items;
    }

    public static function rank(array $items): array
    {
        usort($items, fn(array $a, array $b): int => $a['price'] <=> $b['price']);
        return $items;
    }

    public static function render(array $items): string
    {
        $page = '{% for item in items %}<li>{{ item.name|title }}: {{ item.price }}</li>{% endfor %}';
        return (new Twig\Environment(new Twig\Loader\ArrayLoader(['page' => $page])))
            ->render('page', ['items' => $items]);
    }
}

$app = new Slim\App();
$app->get('/', fn($request, $response) => $response->write(Shop::render(Shop::rank(Shop::stock()))));
$app->run();
